"""Finding an ELF file's sites. csrc/sites.c tells code from data; this gives it the evidence."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from contextlib import suppress

from isaforge.binary.decoding.forms import ANY_FEATURE, ASKS_CPU, classify, features_in
from isaforge.binary.decoding.sites import MOST_KINDS, SiteKind, Sites, extension
from isaforge.binary.elf.frames import unwind_bounds
from isaforge.binary.elf.headers import PF_X, Headers, holds_code
from isaforge.binary.elf.symbols import STT_FUNC, STT_GNU_IFUNC, SymbolTable
from isaforge.binary.image import CorruptBinaryError, Region

_STT_OBJECT = 1
_WANTED = ANY_FEATURE | ASKS_CPU
_WORDS_OF_A_KIND = 4

_Evidence = tuple["array[int]", "array[int]", "array[int]"]
"""The bounds of functions, other addresses at which code begins, and the bounds of data."""


def find_sites(data: memoryview) -> Sites:
    """The sites of a 64-bit ELF file. Raises CorruptBinaryError."""
    headers = Headers(data)
    regions = _code(headers)
    code = [(each, headers.bytes_at(each.offset, each.size, "code")) for each in regions]
    return _search(code, _evidence(headers))


def sites_of_function(code: bytes) -> Sites:
    """The sites of bare code that is entered at its first byte."""
    evidence = array("Q"), array("Q", [0]), array("Q")
    return _search([(Region(0, len(code), 0), memoryview(code))], evidence)


def _search(code: list[tuple[Region, memoryview]], evidence: _Evidence) -> Sites:
    table = array("Q", [0]) * (MOST_KINDS * _WORDS_OF_A_KIND)
    wanted = _WANTED % 2**64, _WANTED >> 64
    search = extension().find_sites
    rows = b"".join(
        search(data, region.address, region.offset, *evidence, *wanted, classify, table)
        for region, data in code
    )
    columns = (table[column::_WORDS_OF_A_KIND] for column in range(_WORDS_OF_A_KIND))
    kinds = tuple(
        SiteKind(features_in(high << 64 | low), bool(low & ASKS_CPU), doubtful)
        for low, high, sure, doubtful in zip(*columns, strict=True)
        if sure or doubtful
    )
    return Sites(memoryview(rows).cast("Q"), kinds)


def _evidence(headers: Headers) -> _Evidence:
    functions, entries, variables = array("Q"), array("Q"), array("Q")
    # Bun's are stripped, and their index is left behind.
    with suppress(CorruptBinaryError):
        functions = unwind_bounds(headers)
    entries.extend(filter(None, [headers.entry]))
    unwound = set(functions[::2])
    code = {index for index, section in enumerate(headers.sections) if holds_code(section)}
    for symbols in _symbol_tables(headers):
        starts, sizes = symbols.values, symbols.sizes
        for index in symbols.defined(STT_FUNC) + symbols.defined(STT_GNU_IFUNC):
            if starts[index] not in unwound:
                entries.append(starts[index])
                functions.extend([starts[index], (starts[index] + sizes[index]) % 2**64])
        for index in symbols.defined(_STT_OBJECT):
            if symbols.sections[index] in code:
                variables.extend([starts[index], (starts[index] + (sizes[index] or 1)) % 2**64])
    return functions, entries, variables


def _symbol_tables(headers: Headers) -> Iterator[SymbolTable]:
    for name in (".symtab", ".dynsym"):
        if section := headers.section_named(name):
            yield SymbolTable(headers.contents(section), headers.data[:0])


def _code(headers: Headers) -> list[Region]:
    """Neighbouring sections are one region, so that a call into the PLT stays within it."""
    if not headers.sections:
        segments = [each for each in headers.loads if each.flags & PF_X]
        found = [Region(each.address, each.file_size, each.offset) for each in segments]
    else:
        sections = filter(holds_code, headers.sections)
        found = [Region(each.address, each.size, each.offset) for each in sections]
    others = [each.offset for each in headers.sections if each.size and not holds_code(each)]
    regions: list[Region] = []
    for region in sorted(found, key=lambda region: region.offset):
        last = regions[-1] if regions else None
        if last and region.offset < last.offset + last.size:
            continue
        if (
            last
            and region.address - last.address == region.offset - last.offset
            and not any(last.offset < offset < region.offset for offset in others)
        ):
            regions[-1] = Region(last.address, region.end - last.address, last.offset)
        else:
            regions.append(region)
    return regions
