import re
import struct

import pefile
import pytest
from hypothesis import given, settings, strategies as st

from isaforge.audit.analysis.binary import audit_binary
from isaforge.binary.decoding.forms import UNDECODED
from isaforge.binary.graph import Graph
from isaforge.binary.image import CorruptBinaryError
from isaforge.binary.pe.reader import read_pe
from support.compile import compile_c
from support.cuda import nvcc
from support.foreign import (
    MINGW,
    MODULE,
    assert_verdict_or_clear_error,
    clang_object,
    damaged,
    entries,
    names,
    pairs,
    published_binary,
)
from support.programs import need, run

# As much of Microsoft's runtime as runs the constructors.
RUNTIME = """
typedef void (*Initialiser)(void);
__attribute__((section(".CRT$XCA"))) const Initialiser first[] = {0};
__attribute__((section(".CRT$XCZ"))) const Initialiser last[] = {0};
int _fltused;
void *__delayLoadHelper2(void) { return 0; }
__asm__(".globl start\\n start:\\n"
        "lea last(%rip), %rdx\\n lea first(%rip), %rcx\\n call walk\\n ret");
void walk(Initialiser *at, Initialiser *end) { for (; at < end; at++) if (*at) (*at)(); }
"""


def read(data):
    return read_pe(memoryview(data))


def mingw(folder, source, *flags):
    return compile_c(folder, source, "-O3", *flags, name="demo.dll", compiler=MINGW).read_bytes()


def lld_link(folder, *flags, link=()):
    (folder / "system.def").write_text("LIBRARY KERNEL32.dll\nEXPORTS\nGetTickCount\n")
    linker = [need("lld-link"), "/machine:x64"]
    run(*linker, "/def:system.def", "/out:system.lib", cwd=folder)
    code = clang_object(folder, MODULE + RUNTIME, "x86_64-windows-msvc", *flags)
    options = ["/dll", "/nodefaultlib", "/entry:start", "/debug:symtab", "/out:demo.dll", *link]
    run(*linker, *options, code.name, "system.lib", cwd=folder)
    return (folder / "demo.dll").read_bytes()


def by_msvc(name, version, member):
    return published_binary(name, version, "win_amd64", member)


@pytest.fixture(scope="module")
def dlls(tmp_path_factory):
    return {
        "mingw": mingw(tmp_path_factory.mktemp("mingw"), MODULE),
        "lld": lld_link(tmp_path_factory.mktemp("lld")),
        "msvc": by_msvc("lightgbm", "4.7.0", "lib_lightgbm.dll"),
    }


@pytest.mark.parametrize("linker", ["mingw", "lld"])
def test_the_load_path_pointers_and_symbols_are_those_of_the_source(dlls, linker):
    image = read(dlls[linker])
    assert (image.format, image.architecture, image.kind) == ("PE", "x86_64", "library")
    assert "set_up" in names(image, entries(image, "constructor"))
    assert names(image, entries(image, "module")) == {"PyInit_demo"}
    assert names(image, entries(image, "start")) <= {"start", "DllMainCRTStartup"}
    assert set(image.exports.values()) == {"cases", "PyInit_demo"}
    assert "chosen" in image.name_functions(image.pointers[1::2]).values()
    assert "chosen" in image.name_functions(image.functions[::2]).values()
    assert "GetTickCount" in image.imports.values()


@pytest.mark.parametrize("linker", ["mingw", "lld", "msvc"])
def test_the_tables_read_as_pefile_reads_them(dlls, linker):
    image, oracle = read(dlls[linker]), pefile.PE(data=dlls[linker], fast_load=True)
    oracle.parse_data_directories([0, 1, 3, 5])
    base = oracle.OPTIONAL_HEADER.ImageBase
    libraries = oracle.DIRECTORY_ENTRY_IMPORT
    assert image.needed == tuple(library.dll.decode() for library in libraries)
    assert image.imports == {
        each.address: each.name.decode()
        if each.name and not each.import_by_ordinal
        else f"#{each.ordinal}"
        for library in libraries
        for each in library.imports
    }
    assert pairs(image.pointers) == {
        base + each.rva: oracle.get_qword_at_rva(each.rva)
        for block in oracle.DIRECTORY_ENTRY_BASERELOC
        for each in block.entries
        if each.type == 10
    }
    exported = {(base + e.address, e.name.decode()) for e in oracle.DIRECTORY_ENTRY_EXPORT.symbols}
    assert set(image.exports.items()) <= exported
    assert set(image.exports) == {at for at, _ in exported if image.code_at(at, 1)}
    rows = oracle.DIRECTORY_ENTRY_EXCEPTION
    heads = {base + row.struct.BeginAddress for row in rows if not row.unwindinfo.Flags & 4}
    assert heads <= set(image.functions[::2]) <= {base + row.struct.BeginAddress for row in rows}


def test_msvcs_constructors_are_those_that_its_linker_recorded(dlls):
    data = dlls["msvc"]

    def slots_of_group(letter):
        first, last = (
            struct.unpack("<I", re.search(rb"(....)....\.CRT\$X%s\0" % name, data, re.DOTALL)[1])[0]
            for name in (letter + b"A", letter + b"Z")
        )
        return range(0x1_8000_0000 + first, 0x1_8000_0000 + last, 8)

    image = read(data)
    pointers = pairs(image.pointers)
    slots = [*slots_of_group(b"C"), *slots_of_group(b"I"), *slots_of_group(b"L")]
    expected = {pointers[slot] for slot in slots if slot in pointers}
    assert len(expected) > 3
    assert set(entries(image, "constructor")) == expected


def test_constructors_are_found_where_the_linker_merged_their_section_away(tmp_path):
    data = lld_link(tmp_path, link=["/merge:.CRT=.rdata"])
    assert b".CRT\0" not in data
    assert names(read(data), entries(read(data), "constructor")) == {"set_up"}


def test_a_delay_loaded_library_is_imported_from_but_not_needed(tmp_path):
    image = read(lld_link(tmp_path, link=["/delayload:KERNEL32.dll"]))
    assert (list(image.imports.values()), image.needed) == (["GetTickCount"], ())


@pytest.mark.parametrize("linker", ["mingw", "lld", "msvc"])
def test_no_jump_table_is_left_inside_a_function(dlls, linker):
    image = read(dlls[linker])
    graph, listed = Graph(image), set(image.functions[::2])
    rows = zip(graph.starts, graph.traits, strict=True)
    assert [hex(start) for start, traits in rows if start in listed and traits & UNDECODED] == []


def test_a_stripped_dll_with_an_avx_constructor_certainly_requires_avx(tmp_path):
    audit = audit_binary(mingw(tmp_path, MODULE, "-mavx", "-s"))
    assert (audit.level, audit.evidence[0].certainty) == (3, "certain")
    assert "avx" in audit.requires and "avx2" not in audit.requires


def test_a_dll_from_clang_and_lld_requires_what_it_was_compiled_for(dlls, tmp_path):
    assert audit_binary(dlls["lld"]).requires == set()
    assert "avx" in audit_binary(lld_link(tmp_path, "-mavx")).requires


def test_msvcs_own_dispatch_on_isa_available_is_not_a_requirement(dlls):
    audit = audit_binary(dlls["msvc"])
    assert audit.requires == set()
    assert "avx2" in audit.dispatched


def test_a_program_starts_at_its_entry_point(tmp_path):
    program = compile_c(tmp_path, "int main(void) { return 0; }", name="a.exe", compiler=MINGW)
    image = read(program.read_bytes())
    assert (image.kind, names(image, entries(image, "start"))) == ("executable", {"mainCRTStartup"})


def test_cuda_code_is_found_under_the_short_name_of_its_section(tmp_path):
    fat_binary = nvcc(tmp_path / "kernel.fatbin", "sm_86", flags=["-fatbin"])
    source = f'__asm__(".section .nv_fatb,\\"dr\\"\\n .incbin \\"{fat_binary}\\"\\n .text");'
    assert audit_binary(mingw(tmp_path, source)).cuda.sass == (86,)


@pytest.mark.parametrize(
    ("platform", "architecture"), [("win32", "i386"), ("win_arm64", "aarch64")]
)
def test_another_architecture_is_named_and_gets_no_level(platform, architecture):
    audit = audit_binary(published_binary("markupsafe", "3.0.4", platform, ".pyd"))
    assert (audit.architecture, audit.level) == (architecture, None)


def test_a_packed_program_is_reported_as_not_analysed(dlls):
    packed = bytearray(dlls["lld"])
    struct.pack_into("<I", packed, packed.index(b".text\0") + 16, 0)
    assert "as in a packed program" in read(packed).unanalysed[0]


def test_a_file_cut_anywhere_in_its_headers_or_sections_is_an_error(tmp_path):
    data = mingw(tmp_path, MODULE, "-s")
    # The last section is padded to 512 bytes.
    for size in range(2, len(data) - 512, 61):
        with pytest.raises(CorruptBinaryError, match="cut-off or corrupt PE file: "):
            read(data[:size])


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.data())
def test_a_damaged_file_gets_a_verdict_or_a_clear_error(dlls, data):
    assert_verdict_or_clear_error(data.draw(damaged(dlls["lld"])), "PE")
