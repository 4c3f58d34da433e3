import struct

import pytest
from hypothesis import given, settings, strategies as st

from isaforge.audit.analysis.binary import audit_binary
from isaforge.binary.image import CorruptBinaryError
from isaforge.binary.macho.reader import read_macho
from support.foreign import (
    MODULE,
    assert_verdict_or_clear_error,
    damaged,
    entries,
    macho,
    names,
    pairs,
    published_binary,
)

ROUNDING = "double x; __attribute__((constructor)) void f(void) { x = __builtin_floor(x); }"
COUNTING = "long n; __attribute__((constructor)) void f(void) { n = __builtin_popcountl(n); }"


def read(data):
    return read_macho(memoryview(data))


def universal(*slices):
    """As lipo joins them: a big-endian table, and each slice on a page of its own."""
    header, body = struct.pack(">II", 0xCAFEBABE, len(slices)), b""
    for each in slices:
        cpu, subtype = struct.unpack_from("<4xII", each)
        header += struct.pack(">IIIII", cpu, subtype, 4096 + len(body), len(each), 12)
        body += each + bytes(-len(each) % 4096)
    return header.ljust(4096, b"\0") + body


def with_chained_fixups(member):
    return published_binary("psycopg2-binary", "2.9.10", "macosx_12_0_x86_64", member)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return macho(tmp_path_factory.mktemp("macho"), MODULE)


@pytest.fixture(scope="module")
def small_files(bundle):
    return [bundle, universal(bundle), with_chained_fixups("libcom_err.3.0.dylib")]


def test_the_load_path_pointers_and_symbols_are_those_of_the_source(bundle):
    image = read(bundle)
    functions = {"set_up", "chosen", "cases", "PyInit_demo"}
    assert (image.format, image.architecture, image.kind) == ("Mach-O", "x86_64", "library")
    assert names(image, image.functions[::2]) == set(image.exports.values()) == functions
    assert names(image, entries(image, "constructor")) == {"set_up"}
    assert names(image, entries(image, "module")) == {"PyInit_demo"}
    assert names(image, image.pointers[1::2]) == {"set_up", "chosen"}
    assert "GetTickCount" in image.imports.values()


def test_a_function_ends_before_its_jump_table(bundle):
    image = read(bundle)
    (start,) = [address for address, name in image.exports.items() if name == "cases"]
    end = pairs(image.functions)[start]
    assert all(start < end + case < end for case in struct.unpack("<6i", image.code_at(end, 24)))


def test_a_weak_function_of_its_own_is_a_pointer_and_not_an_import(tmp_path):
    source = "__attribute__((weak)) int own(void) { return 1; } int f(void) { return own() + 1; }"
    image = read(macho(tmp_path, source))
    assert names(image, image.pointers[1::2]) == {"own"}
    assert "own" not in image.imports.values()


def test_libraries_are_named_without_their_folders(tmp_path):
    macho(tmp_path, "int f;", link=["-dylib", "-install_name", "@rpath/libbase.1.dylib"])
    base = (tmp_path / "demo-x86_64").rename(tmp_path / "libbase.dylib")
    assert read(base.read_bytes()).soname == "libbase.1.dylib"
    assert read(macho(tmp_path, MODULE, link=["-bundle", base])).needed == ("libbase.1.dylib",)


def test_a_program_starts_at_main(tmp_path):
    image = read(macho(tmp_path, "int main(void) { return 0; }", link=["-execute"]))
    assert (image.kind, names(image, entries(image, "start"))) == ("executable", {"main"})


def test_chained_fixups_from_apples_linker_lead_to_functions_and_imports():
    image = read(with_chained_fixups("libssl.3.dylib"))
    into_code = {target for target in image.pointers[1::2] if image.code_at(target, 1)}
    assert len(into_code) > 200
    assert into_code <= set(image.functions[::2])
    assert all(any(slot in span for span in image.variables) for slot in image.pointers[::2])
    assert {"memcpy", "EVP_DigestUpdate"} < set(image.imports.values())
    assert "SSL_read" in image.exports.values()
    assert "libcrypto.3.dylib" in image.needed


def test_constructors_that_are_listed_as_offsets_are_found():
    data = with_chained_fixups("libcrypto.3.dylib")
    assert b"__init_offsets" in data
    image = read(data)
    assert "OPENSSL_cpuid_setup" in names(image, entries(image, "constructor"))


def test_the_initialisers_that_apples_linker_does_not_list_are_functions_too():
    member = "_multiarray_umath.cpython-311-darwin.so"
    image = read(published_binary("numpy", "2.3.5", "macosx_14_0_x86_64", member))
    listed = set(image.name_functions(image.functions[::2]).values())
    assert {"_GLOBAL__sub_I_unique.cpp", "_GLOBAL__sub_I_unique.cpp.cold.1"} < listed


def test_an_avx_constructor_certainly_requires_avx(bundle, tmp_path):
    assert audit_binary(bundle).requires == set()
    audit = audit_binary(macho(tmp_path, MODULE, "-mavx"))
    assert (audit.level, audit.evidence[0].certainty) == (3, "certain")


@pytest.mark.parametrize(
    ("source", "system", "flags", "requires"),
    [
        (ROUNDING, "10.9", ["-msse4.1"], {"sse4_1"}),
        (ROUNDING, "10.12", [], set()),
        (ROUNDING, "11.0", [], set()),
        (COUNTING, "11.0", ["-march=x86-64-v2"], {"popcnt"}),
    ],
)
def test_what_every_mac_of_its_system_has_is_not_required(
    tmp_path, source, system, flags, requires
):
    data = macho(tmp_path, source, *flags, system=system)
    assert (b"\x66\x0f\x3a\x0b" in data) == (source == ROUNDING), "roundsd is SSE4.1"
    assert audit_binary(data).requires == requires


def test_of_a_universal_file_the_slice_for_the_oldest_x86_64_cpu_counts(bundle, tmp_path):
    arm = macho(tmp_path, MODULE, arch="arm64", system="11.0")
    haswell = bundle[:8] + struct.pack("<I", 8) + bundle[12:]
    assert bytes(read(universal(arm, haswell, bundle)).data) == bundle
    assert audit_binary(universal(arm, haswell)).level == 3
    only_arm = audit_binary(universal(arm))
    assert (only_arm.architecture, only_arm.level) == ("aarch64", None)


def test_a_universal_module_from_apples_tools_is_read():
    data = published_binary("orjson", "3.13.0", "macosx_11_0_universal2", ".so")
    assert data.startswith(b"\xca\xfe\xba\xbe")
    image = read(data)
    assert [image.exports[address] for address in entries(image, "module")] == ["PyInit_orjson"]
    assert audit_binary(data).requires == set()


def test_a_file_cut_anywhere_is_an_error(small_files):
    for data in small_files:
        for size in range(4, len(data.rstrip(b"\0")), 97):
            with pytest.raises(CorruptBinaryError, match="cut-off or corrupt Mach-O file: "):
                read(data[:size])


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.data())
def test_a_damaged_file_gets_a_verdict_or_a_clear_error(small_files, data):
    file = data.draw(st.sampled_from(small_files).flatmap(damaged))
    assert_verdict_or_clear_error(file, "Mach-O")
