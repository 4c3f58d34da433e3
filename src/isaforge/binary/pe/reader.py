"""Windows executables and DLLs (PE32+).

The tables are read in place. pefile copies the file, makes an object for every relocation and
passes over what it cannot read, so it serves the tests as an oracle instead.
"""

from __future__ import annotations

import struct
from array import array
from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain, count

from isaforge.binary.cuda import CUDA_SECTIONS
from isaforge.binary.decoding.jump_tables import without_jump_tables
from isaforge.binary.image import MODULE_ENTRIES, X86_64, Entry, Image, Kind, Region
from isaforge.binary.pe.headers import Directory, PeFile, corrupt, read_headers
from isaforge.binary.pe.startup import find_startup
from isaforge.binary.strings import string_at

_ARCHITECTURES = {0x8664: X86_64, 0x14C: "i386", 0xAA64: "aarch64", 0x1C4: "arm", 0x200: "ia64"}
_RELOCATION_DIR64 = 10
_UNWIND_CHAINED = 0x20
_BY_ORDINAL = 1 << 63
_CLR_IL_ONLY = 1
_SYMBOL = struct.Struct("<8sIhHBB")  # name, value, section, type, class, auxiliary records
_SYMBOL_FUNCTION, _SYMBOL_EXTERNAL = 0x20, 2


def read_pe(data: memoryview) -> Image:
    try:
        return _image(read_headers(data))
    except (struct.error, IndexError) as error:
        raise corrupt("a table runs past the end of its section") from error


def _image(pe: PeFile) -> Image:
    kind: Kind = "library" if pe.is_dll else "executable"
    architecture = _ARCHITECTURES.get(pe.machine, f"machine {pe.machine:#x}")
    if architecture != X86_64 or _is_managed(pe):
        return Image("PE", architecture, kind, pe.data)
    pointers = dict(_pointers(pe))
    exports = dict(_exports(pe))
    libraries = list(_imported_libraries(pe))
    startup = find_startup(pe, pointers)
    modules = [
        Entry(at, "module") for at, name in exports.items() if name.startswith(MODULE_ENTRIES)
    ]
    image = Image(
        "PE",
        X86_64,
        kind,
        pe.data,
        code=tuple(_code(pe, startup.tables_begin)),
        segments=tuple(Region(s.addresses.start, len(s.contents), s.offset) for s in pe.sections),
        variables=tuple(section.addresses for section in pe.sections if section.writable),
        functions=_functions(pe),
        pointers=array("Q", chain.from_iterable(pointers.items())),
        imports={
            slot: name
            for _, names, slots in [*libraries, *_delayed_libraries(pe)]
            for slot, name in _imports(pe, names, slots)
        },
        exports=exports,
        entries=(*startup.entries, *modules),
        name_functions=partial(_name_functions, pe),
        needed=tuple(name for name, _, _ in libraries),
        cuda_sections=tuple(s.contents for s in pe.sections if s.name in CUDA_SECTIONS),
        unanalysed=tuple(
            f"section {section.name} is filled in at run time, as in a packed program"
            for section in pe.sections
            if section.executable and section.addresses and not section.contents
        ),
    )
    return without_jump_tables(image, pe.base)


def _is_managed(pe: PeFile) -> bool:
    """Whether its text section holds only .NET bytecode, which is compiled for the CPU at hand."""
    header = pe.directory(Directory.CLR)
    return bool(header and struct.unpack_from("<16xI", header)[0] & _CLR_IL_ONLY)


def _code(pe: PeFile, tables_begin: int | None) -> Iterator[Region]:
    for section in pe.sections:
        if section.executable and section.contents:
            start, size = section.addresses.start, len(section.contents)
            if tables_begin is not None and tables_begin in section.addresses:
                size = min(size, tables_begin - start)
            yield Region(start, size, section.offset)


def _functions(pe: PeFile) -> array[int]:
    """Bounds from the unwind table, where a function has a row for each shape of its frame."""
    table = pe.directory(Directory.EXCEPTIONS)
    bounds = array("Q")
    for start, end, unwind in struct.iter_unpack("<III", table[: len(table) // 12 * 12]):
        if start >= end:
            continue
        adjoins = bounds and bounds[-1] == pe.base + start
        if adjoins and (unwind & 1 or pe.at(unwind)[0] & _UNWIND_CHAINED):
            bounds[-1] = pe.base + end
        else:
            bounds.extend((pe.base + start, pe.base + end))
    return bounds


def _pointers(pe: PeFile) -> Iterator[tuple[int, int]]:
    blocks = pe.directory(Directory.RELOCATIONS)
    while len(blocks) >= 8:
        page, size = struct.unpack_from("<II", blocks)
        if size == 0:
            return
        if not 8 <= size <= len(blocks):
            raise corrupt("a block of relocations has an impossible size")
        for (word,) in struct.iter_unpack("<H", blocks[8:size]):
            if word >> 12 == _RELOCATION_DIR64:
                slot = page + (word & 0xFFF)
                yield pe.base + slot, pe.quad(slot)
        blocks = blocks[size:]


def _exports(pe: PeFile) -> Iterator[tuple[int, str]]:
    if not (header := pe.directory(Directory.EXPORTS)):
        return
    total, addresses, names, ordinals = struct.unpack_from("<24xIIII", header)
    for index in range(total):
        (ordinal,) = struct.unpack_from("<H", pe.at(ordinals), 2 * index)
        (name,) = struct.unpack_from("<I", pe.at(names), 4 * index)
        (address,) = struct.unpack_from("<I", pe.at(addresses), 4 * ordinal)
        if pe.is_code(pe.base + address):
            yield pe.base + address, string_at(pe.at(name))


def _imported_libraries(pe: PeFile) -> Iterator[tuple[str, int, int]]:
    """Each DLL's name, the table of what is wanted from it, and the slots that it fills."""
    for names, library, slots in _rows(pe, Directory.IMPORTS, "<I8xII"):
        yield string_at(pe.at(library)), names or slots, slots


def _delayed_libraries(pe: PeFile) -> Iterator[tuple[str, int, int]]:
    for library, slots, names in _rows(pe, Directory.DELAYED_IMPORTS, "<4xI4xII12x"):
        yield string_at(pe.at(library)), names, slots


def _rows(pe: PeFile, directory: Directory, layout: str) -> Iterator[tuple[int, ...]]:
    """The rows of a table that ends with an empty one. Its stated size is often wrong."""
    if start := pe.directories[directory][0]:
        for offset in count(0, struct.calcsize(layout)):
            row = struct.unpack_from(layout, pe.at(start), offset)
            if not any(row):
                return
            yield row


def _imports(pe: PeFile, names: int, slots: int) -> Iterator[tuple[int, str]]:
    for offset in count(0, 8):
        wanted = pe.quad(names + offset)
        if not wanted:
            return
        name = f"#{wanted & 0xFFFF}" if wanted & _BY_ORDINAL else string_at(pe.at(wanted), 2)
        yield pe.base + slots + offset, name


def _name_functions(pe: PeFile, addresses: Collection[int]) -> dict[int, str]:
    """Names from the COFF symbol table, which MinGW leaves in and MSVC does not."""
    wanted, names = set(addresses), {}
    rows = _SYMBOL.iter_unpack(pe.symbols)
    for name, value, number, kind, storage, auxiliary in rows:
        for _ in range(auxiliary):
            next(rows, None)
        named = kind == _SYMBOL_FUNCTION or storage == _SYMBOL_EXTERNAL
        if named and 0 < number <= len(pe.sections):
            address = pe.sections[number - 1].addresses.start + value
            if address in wanted and (kind == _SYMBOL_FUNCTION or address not in names):
                is_long = name.startswith(bytes(4))
                offset = int.from_bytes(name[4:], "little")
                names[address] = string_at(pe.strings, offset) if is_long else string_at(name)
    return names
