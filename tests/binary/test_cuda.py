import re
import struct
import zipfile

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given, settings, strategies as st

from isaforge.base.errors import IsaforgeError
from isaforge.binary.cuda import CUDA_SECTIONS, read_cuda_targets
from support.cuda import cuda_library, cuda_program, nvcc
from support.programs import pypi_wheel, run

TARGETS = ["sm_75", "sm_90a", "sm_100f", "compute_80", "compute_90a"]


def sections_of(path):
    with path.open("rb") as stream:
        return [s.data() for s in ELFFile(stream).iter_sections() if s.name in CUDA_SECTIONS]


def names_in(sections):
    return {str(target) for target in read_cuda_targets(map(memoryview, sections)).targets}


def dumped(path):
    """What cuobjdump says of each entry: its target, and whether it is compressed."""
    text = run(cuda_program("cuobjdump"), "--all-fatbin", path).stdout
    entries = re.findall(r"Fatbin (elf|ptx) code:\n=+\narch = sm_(\w+)\n((?:.+\n)*)", text)
    return {
        ("sm_" if kind == "elf" else "compute_") + target: "compressed" in details
        for kind, target, details in entries
    }


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return cuda_library(tmp_path_factory.mktemp("cuda"), *TARGETS, flags=["--no-compress"])


@pytest.fixture(scope="module")
def section(library):
    (contents,) = sections_of(library)
    return contents


def test_targets_are_those_asked_of_nvcc_and_listed_by_cuobjdump(library, section):
    assert dumped(library) == dict.fromkeys(TARGETS, False)
    assert names_in([section]) == set(TARGETS)


def test_capabilities_are_listed_by_kind(section):
    found = read_cuda_targets([memoryview(section)])
    assert (found.sass, found.ptx) == ((75, 90, 100), (80, 90))


@pytest.mark.parametrize("mode", ["speed", "size"])
def test_compressed_targets_are_read(tmp_path, mode):
    flags = ["-Xfatbin", "-compress-all", "--compress-mode", mode]
    library = cuda_library(tmp_path, "sm_86", "compute_86", flags=flags)
    assert dumped(library) == {"sm_86": True, "compute_86": True}
    assert names_in(sections_of(library)) == {"sm_86", "compute_86"}


def test_relocatable_code_is_read_and_input_to_the_link_optimiser_is_not(tmp_path):
    flags = ["-dc", "-gencode=arch=compute_90,code=lto_90"]
    assert names_in(sections_of(nvcc(tmp_path / "kernel.o", "sm_80", flags=flags))) == {"sm_80"}


@pytest.mark.parametrize(
    ("name", "version"), [("nvidia-nvjpeg-cu12", "12.4.0.76"), ("nvidia-nvjpeg", "13.3.2.43")]
)
def test_a_published_library_reads_as_cuobjdump_reads_it(tmp_path, name, version):
    with zipfile.ZipFile(pypi_wheel(name, version)) as wheel:
        (member,) = [each for each in wheel.namelist() if ".so" in each]
        library = tmp_path / wheel.extract(member, tmp_path)
    assert len(dumped(library)) > 10
    assert names_in(sections_of(library)) == set(dumped(library))


def test_a_library_for_gpus_that_cuobjdump_has_dropped_is_still_read(tmp_path):
    with zipfile.ZipFile(pypi_wheel("nvidia-nvjpeg-cu11", "11.9.0.86")) as wheel:
        library = tmp_path / wheel.extract("nvidia/nvjpeg/lib/libnvjpeg.so.11", tmp_path)
    assert {"sm_35", "sm_90", "compute_90"} < names_in(sections_of(library))


def test_sections_without_fat_binaries_have_no_targets():
    assert read_cuda_targets([memoryview(bytes(64))]) is None


def test_a_cut_off_fat_binary_is_an_error(section):
    with pytest.raises(IsaforgeError, match="cut off or corrupt"):
        read_cuda_targets([memoryview(section[:-100])])


def test_an_entry_of_no_size_is_an_error_and_not_a_loop(section):
    damaged = bytearray(section)
    struct.pack_into("<IQ", damaged, 16 + 4, 0, 0)
    with pytest.raises(IsaforgeError, match="cut off or corrupt"):
        read_cuda_targets([memoryview(damaged)])


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.dictionaries(st.integers(6, 80), st.integers(0, 255), max_size=4))
def test_damaged_headers_give_targets_or_a_clear_error(section, damage):
    damaged = bytearray(section)
    for offset, byte in damage.items():
        damaged[offset] = byte
    try:
        found = read_cuda_targets([memoryview(damaged)])
    except IsaforgeError as error:
        assert "cut off or corrupt" in error.message
    else:
        assert found is None or len(found.targets) <= len(TARGETS)
