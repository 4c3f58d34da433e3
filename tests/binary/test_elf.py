"""The ELF reader, held to pyelftools, and to damage."""

import io

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given, settings, strategies as st

from isaforge.audit.analysis.binary import audit_binary
from isaforge.base.errors import IsaforgeError
from isaforge.binary.elf.headers import Headers
from isaforge.binary.formats import is_binary, map_file, read_image
from isaforge.binary.symbols import symbol_at
from isaforge.isa.features import level_features
from support.compile import compile_c, compile_case
from support.foreign import MODULE, assert_verdict_or_clear_error, clang_object, damaged, pairs
from support.programs import need, run


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    flags = ["-Wl,-soname,libdemo.so.1,--no-as-needed", "-lm"]
    return compile_c(tmp_path_factory.mktemp("elf"), MODULE, *flags).read_bytes()


def symbols(data):
    table = ELFFile(io.BytesIO(data)).get_section_by_name(".symtab")
    return {each.name: (each["st_value"], each["st_size"]) for each in table.iter_symbols()}


def without_sections(data):
    return data[:40] + bytes(8) + data[48:60] + bytes(4) + data[64:]


@pytest.mark.parametrize("strip", [bytes, without_sections])
def test_the_image_says_what_the_symbol_table_does(module, strip):
    image, known = read_image(strip(module)), symbols(module)
    at = {name: address for name, (address, _) in known.items()}
    for name in ("set_up", "chosen", "cases", "PyInit_demo"):
        assert pairs(image.functions)[at[name]] == sum(known[name])
        assert image.exports[at[name]] == name
    assert len(pairs(image.functions)) == 4
    assert pairs(image.pointers)[at["table"]] == at["chosen"]
    entries = {(entry.kind, entry.address) for entry in image.entries}
    assert {("constructor", at["set_up"]), ("module", at["PyInit_demo"])} <= entries
    assert "GetTickCount" in image.imports.values()
    assert (image.soname, image.needed[0], image.kind) == ("libdemo.so.1", "libm.so.6", "library")


def test_the_isa_note_is_certain(tmp_path):
    audit = audit_binary(compile_c(tmp_path, "int x;", "-Wl,-z,x86-64-v3").read_bytes())
    assert audit.requires == level_features(3)
    assert {(each.certainty, each.reason) for each in audit.evidence} == {
        ("certain", "the file declares that it needs x86-64-v3")
    }


def test_the_level_that_go_built_for_is_declared(tmp_path):
    source = r'__attribute__((section(".go.buildinfo"))) char info[] = "build\tGOAMD64=v2\n";'
    assert read_image(map_file(compile_c(tmp_path, source))).declared == level_features(2)


@pytest.mark.parametrize("target", ["aarch64", "i386", "s390x"])
def test_another_architecture_is_named_and_has_no_level(tmp_path, target):
    data = clang_object(tmp_path, "int f(void) { return 1; }", f"{target}-linux-gnu").read_bytes()
    assert (audit_binary(data).architecture, audit_binary(data).level) == (target, None)


def test_an_object_file_is_swept(tmp_path):
    audit = audit_binary(compile_case(tmp_path, "lzcnt.c", name="case.o").read_bytes())
    assert (audit.requires, audit.linkage.role) == ({"lzcnt"}, "object")


def test_a_file_of_debugging_symbols_holds_no_code(tmp_path):
    library = compile_case(tmp_path, "constructor.c", "-g")
    run(need("objcopy"), "--only-keep-debug", library, tmp_path / "debug")
    assert audit_binary((tmp_path / "debug").read_bytes()).requires == set()


def test_a_file_offset_leads_to_a_demangled_name(tmp_path):
    source = "namespace space { int twice(int x) { return 2 * x; } }"
    library = compile_c(tmp_path, source, compiler="g++")
    address, size = symbols(library.read_bytes())["_ZN5space5twiceEi"]
    assert symbol_at(library, address + size - 1) == "space::twice"
    assert symbol_at(library, 0) is None
    assert symbol_at(tmp_path / "missing", 0) is None


@pytest.mark.parametrize(
    "head",
    [b"", b"!<arch>\n", b"\xca\xfe\xba\xbe\0\0\0\x34", b"MZ is a text. " * 20, b"<html>"],
    ids=["empty", "archive", "java", "text", "html"],
)
def test_other_files_are_not_taken_for_binaries(head):
    assert not is_binary(head)


def test_a_file_that_is_cut_off_anywhere_is_an_error(module):
    for length in [*range(4, 200, 7), *range(200, len(module), 499)]:
        with pytest.raises(IsaforgeError, match="cut-off or corrupt ELF file: the file ends"):
            audit_binary(module[:length])


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.data())
def test_a_damaged_file_gets_a_verdict_or_a_clear_error(module, data):
    assert_verdict_or_clear_error(data.draw(damaged(module)), "ELF")


def test_an_unwind_index_without_its_records_is_passed_over(tmp_path):
    data = bytearray(compile_c(tmp_path, "int run(void) { return 1; }").read_bytes())
    index = Headers(memoryview(bytes(data))).section_named(".eh_frame_hdr")
    for row in range(index.offset + 16, index.offset + index.size, 8):
        data[row : row + 4] = (1 << 30).to_bytes(4, "little")
    assert "run" in read_image(data).exports.values()
