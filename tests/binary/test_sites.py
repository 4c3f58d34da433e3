"""The sites of real libraries, held to a disassembler that is not ours."""

import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from isaforge.base.errors import IsaforgeError
from isaforge.binary.decoding.site_search import find_sites
from isaforge.binary.decoding.sites import MOST_KINDS, Edit
from isaforge.binary.elf.headers import Headers
from support.compile import compile_c
from support.programs import need, run


def test_libcs_sites_are_instructions_and_include_all_of_its_avx():
    path = run(need("gcc"), "-print-file-name=libc.so.6").stdout.strip()
    data = memoryview(Path(path).read_bytes())
    text = Headers(data).section_named(".text")
    listing = run(need("objdump"), "-d", "-j", ".text", "--no-show-raw-insn", path).stdout
    rows = re.findall(r"^ +([0-9a-f]+):\t(.*)", listing, re.MULTILINE)
    listed = {int(address, 16) - text.address + text.offset: words for address, words in rows}
    offsets = {row >> 16 for row in find_sites(data).rows}
    assert {at for at in offsets if 0 <= at - text.offset < text.size} <= listed.keys()
    wide = {at for at, words in listed.items() if re.search(r"%[yz]mm|cpuid", words)}
    assert len(wide) > 1000
    assert len(wide - offsets) < len(wide) / 100


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    source = (
        'void f(void) { __asm__(".rept 40; popcnt %eax, %eax; lzcnt %ax, %ax; cpuid; .endr"); }'
    )
    return compile_c(
        tmp_path_factory.mktemp("sites"), source, "-Wl,-z,noseparate-code"
    ).read_bytes()


def test_restoring_undoes_the_traps_and_nothing_else_is_touched(library):
    sites, code = find_sites(memoryview(library)), bytearray(library)
    traps = bytes([Edit.TRAP]) * MOST_KINDS
    for start, end in sites.spans(0, len(code), traps):
        part = code[start:end]
        sites.overwrite(part, start, traps)
        code[start:end] = part
    assert sum(ours != theirs for ours, theirs in zip(code, library, strict=True)) == 3 * 40
    sites.overwrite(code, 0, bytes([Edit.RESTORE]) * MOST_KINDS)
    assert code == library


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.binary(max_size=8)), max_size=30))
def test_a_damaged_file_gives_sorted_sites_or_an_error(library, changes):
    data = bytearray(library)
    for share, new in changes:
        at = int(share * len(data))
        data[at : at + len(new)] = new
    with suppress(IsaforgeError):
        rows = list(find_sites(memoryview(data)).rows)
        assert rows == sorted(set(rows))
        assert all(data[row >> 16] == row >> 8 & 0xFF for row in rows)
