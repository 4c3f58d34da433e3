"""macOS executables, libraries and bundles (Mach-O), universal ones too.

The tables are read in place. macholib copies every section and leaves dyld's tables unread.
"""

from __future__ import annotations

import struct
from array import array
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from itertools import accumulate, chain, pairwise
from posixpath import basename

from isaforge.binary.cuda import CUDA_SECTIONS
from isaforge.binary.decoding.jump_tables import without_jump_tables
from isaforge.binary.image import MODULE_ENTRIES, X86_64, Entry, Image, Kind, Region
from isaforge.binary.macho.dyld import read_exports, read_fixups
from isaforge.binary.macho.headers import (
    Command,
    Cursor,
    MachOFile,
    SectionType,
    corrupt,
    read_headers,
    symbol_name,
)
from isaforge.isa.features import level_features

_KINDS: dict[int, Kind] = {1: "object", 2: "executable"}
_LOADS = (Command.LOAD_DYLIB, Command.REEXPORT_DYLIB, Command.LOAD_UPWARD_DYLIB)
_SYMBOL = struct.Struct("<IB3xQ")  # name, type, address
_SYMBOL_KIND_MASK, _DEFINED_IN_SECTION = 0xEE, 0x0E
_NO_SYMBOL = 0xC000_0000
_COMPRESSED_PAGE = 3
_RIP_IN_THREAD_STATE = 144
_CORE_2 = frozenset({"sse3", "ssse3", "cx16", "lahf_lm"})
_SIERRA = 0x0A0C00
"""macOS 10.12, the first that needs a CPU with SSE4.1."""


def read_macho(data: memoryview) -> Image:
    """Read the x86-64 code, or where there is none, name the first architecture."""
    try:
        return without_jump_tables(_image(read_headers(data)))
    except (struct.error, IndexError, OverflowError) as error:
        raise corrupt("one of its tables is cut off or points outside the file") from error


def _image(file: MachOFile) -> Image:
    kind = _KINDS.get(file.file_type, "library")
    if file.architecture != X86_64:
        return Image("Mach-O", file.architecture, kind, file.data)
    code = tuple(
        Region(section.address, len(section.contents), section.offset)
        for section in file.sections
        if section.is_code and section.contents
    )
    symbols, resolvers = read_exports(file)
    exports = {at: name for name, at in symbols.items() if _region_of(code, at)}
    rebased, bound = read_fixups(file)
    bound |= dict(_indirect_imports(file))
    # C++ reaches even its own inline functions through slots that dyld binds by name.
    imports = {slot: name for slot, name in bound.items() if name not in symbols}
    pointers = {slot: target for slot, target in rebased.items() if slot not in imports}
    pointers |= {slot: symbols[name] for slot, name in bound.items() if name in symbols}
    entries = tuple(_entries(file, pointers, exports))
    return Image(
        "Mach-O",
        X86_64,
        kind,
        file.data,
        code=code,
        segments=tuple(Region(s.address, len(s.contents), s.offset) for s in file.sections),
        variables=tuple(section.addresses for section in file.sections if section.writable),
        functions=array("Q", chain.from_iterable(_functions(file, code, entries))),
        pointers=array("Q", chain.from_iterable(pointers.items())),
        imports=imports,
        exports=exports,
        entries=entries,
        resolvers=resolvers,
        name_functions=partial(_name_functions, file),
        soname=next(_libraries(file, Command.ID_DYLIB), None),
        needed=tuple(_libraries(file, *_LOADS)),
        declared=level_features(3) if file.is_haswell else frozenset(),
        assumed=_assumed(file),
        cuda_sections=tuple(s.contents for s in file.sections if s.name in CUDA_SECTIONS),
    )


def _assumed(file: MachOFile) -> frozenset[str]:
    """What every Mac that can load the file has, and Apple's compilers therefore assume."""
    oldest_systems = [
        struct.unpack_from(layout, command)[0]
        for kind, layout in [(Command.VERSION_MIN_MACOS, "<8xI"), (Command.BUILD_VERSION, "<12xI")]
        for command in file.commands_of(kind)
    ]
    return _CORE_2 | {"sse4_1"} if min(oldest_systems, default=0) >= _SIERRA else _CORE_2


def _region_of(code: tuple[Region, ...], address: int) -> Region | None:
    return next((region for region in code if region.address <= address < region.end), None)


def _functions(
    file: MachOFile, code: tuple[Region, ...], entries: tuple[Entry, ...]
) -> Iterator[tuple[int, int]]:
    """The linker lists only starts, so each function runs to the next or to its section's end."""
    steps = Cursor(file.linkedit(Command.FUNCTION_STARTS))
    offsets = set(accumulate(steps.numbers_until_zero()))
    if not offsets:
        return
    # Apple's newer linker leaves static initialisers, and their cold parts, out of that list.
    offsets.update(_unwound_functions(file), (entry.address - file.base for entry in entries))
    starts = [file.base + offset for offset in sorted(offsets)]
    for region in code:
        inside = [start for start in starts if region.address <= start < region.end]
        yield from pairwise([*inside, region.end])


def _unwound_functions(file: MachOFile) -> Iterator[int]:
    """The offsets in the compact unwind table, which joins neighbours that unwind alike."""
    for table in (each.contents for each in file.sections if each.name == "__unwind_info"):
        index, pages = struct.unpack_from("<20xII", table)
        # The last row only marks the end.
        for first, page in struct.iter_unpack("<II4x", table[index : index + 12 * (pages - 1)]):
            kind, rows, total = struct.unpack_from("<IHH", table, page)
            if kind == _COMPRESSED_PAGE:
                words = struct.unpack_from(f"<{total}I", table, page + rows)
                yield from (first + (word & 0xFF_FFFF) for word in words)
            else:
                yield from struct.unpack_from(f"<{2 * total}I", table, page + rows)[::2]


def _entries(
    file: MachOFile, pointers: Mapping[int, int], exports: Mapping[int, str]
) -> Iterator[Entry]:
    for section in file.sections:
        if section.type == SectionType.INIT_POINTERS:
            for index, (stored,) in enumerate(struct.iter_unpack("<Q", section.contents)):
                yield Entry(pointers.get(section.address + 8 * index, stored), "constructor")
        elif section.type == SectionType.INIT_OFFSETS:
            for (offset,) in struct.iter_unpack("<I", section.contents):
                yield Entry(file.base + offset, "constructor")
    for command in file.commands_of(Command.MAIN):
        yield Entry(file.base + struct.unpack_from("<8xI", command)[0], "start")
    for command in file.commands_of(Command.UNIX_THREAD):
        yield Entry(struct.unpack_from("<Q", command, _RIP_IN_THREAD_STATE)[0], "start")
    for address, name in exports.items():
        if name.startswith(MODULE_ENTRIES):
            yield Entry(address, "module")


def _libraries(file: MachOFile, *kinds: Command) -> Iterator[str]:
    for command in file.commands_of(*kinds):
        yield basename(Cursor(command, struct.unpack_from("<8xI", command)[0]).string())


def _indirect_imports(file: MachOFile) -> Iterator[tuple[int, str]]:
    """The slots that calls to other libraries go through, with the names they are bound to."""
    for command in file.commands_of(Command.DYSYMTAB):
        offset, total = struct.unpack_from("<56xII", command)
        table = file.part(offset, 4 * total)
        for section in file.sections:
            if section.type in (SectionType.SYMBOL_POINTERS, SectionType.LAZY_SYMBOL_POINTERS):
                for row, slot in enumerate(section.addresses[::8], section.first_indirect_symbol):
                    (index,) = struct.unpack_from("<I", table, 4 * row)
                    if not index & _NO_SYMBOL:
                        name, _, _ = _SYMBOL.unpack_from(file.symbols, index * _SYMBOL.size)
                        yield slot, symbol_name(file.strings, name)


def _name_functions(file: MachOFile, addresses: Collection[int]) -> dict[int, str]:
    wanted = set(addresses)
    return {
        address: symbol_name(file.strings, name)
        for name, kind, address in _SYMBOL.iter_unpack(file.symbols)
        if address in wanted and kind & _SYMBOL_KIND_MASK == _DEFINED_IN_SECTION
    }
