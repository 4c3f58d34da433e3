"""The tables from which dyld links a Mach-O file: its exports, and the pointers to fix up."""

from __future__ import annotations

import struct
from collections.abc import Iterator

from isaforge.binary.macho.headers import Command, Cursor, MachOFile, corrupt, symbol_name

_EXPORT_KIND, _REEXPORT, _HAS_RESOLVER = 0x3, 0x8, 0x10
_REBASES, _EXPORTS = 8, 40
"""Where the DYLD_INFO command has the offset and size of these tables."""

_NO_CHAIN = 0xFFFF
_POINTER_ABSOLUTE, _POINTER_OFFSET = 2, 6
_IMPORT_LAYOUTS = {1: ("<I", 9), 2: ("<I4x", 9), 3: ("<Q8x", 32)}
"""By format, the layout of a chained import and how far its name's offset is shifted."""


def read_exports(file: MachOFile) -> tuple[dict[str, int], tuple[int, ...]]:
    """The address of each exported name, and the resolvers that choose among functions."""
    trie = file.linkedit(Command.EXPORTS_TRIE) or _dyld_info(file, _EXPORTS)
    symbols, resolvers = {}, []
    for name, details in _leaves(trie):
        flags = details.number()
        if not flags & (_EXPORT_KIND | _REEXPORT):
            symbols[name.removeprefix("_")] = file.base + details.number()
            if flags & _HAS_RESOLVER:
                resolvers.append(file.base + details.number())
    return symbols, tuple(resolvers)


def _leaves(trie: memoryview) -> Iterator[tuple[str, Cursor]]:
    pending, seen = [("", 0)] if trie else [], set()
    while pending:
        prefix, offset = pending.pop()
        if offset in seen:
            raise corrupt("its tree of exports has a loop")
        seen.add(offset)
        node = Cursor(trie, offset)
        if size := node.number():
            yield prefix, Cursor(trie, node.position)
            node.position += size
        pending += [(prefix + node.string(), node.number()) for _ in range(node.byte())]


def read_fixups(file: MachOFile) -> tuple[dict[int, int], dict[int, str]]:
    """By slot, the addresses within the file, and the names that chained fixups bind."""
    if table := file.linkedit(Command.CHAINED_FIXUPS):
        return _chained_fixups(file, table)
    rebased = {}
    for index, offset in _rebase_slots(_dyld_info(file, _REBASES)):
        segment = file.segments[index]
        slot = segment.address + offset
        if slot in rebased:
            raise corrupt("it rebases one pointer twice")
        (rebased[slot],) = struct.unpack_from("<Q", segment.contents, offset)
    return rebased, {}


def _dyld_info(file: MachOFile, field: int) -> memoryview:
    for command in file.commands_of(Command.DYLD_INFO, Command.DYLD_INFO_ONLY):
        return file.part(*struct.unpack_from("<II", command, field))
    return memoryview(b"")


def _rebase_slots(opcodes: memoryview) -> Iterator[tuple[int, int]]:
    """Run the little program that lists pointers before macOS 12, by segment and offset."""
    program = Cursor(opcodes)
    segment = offset = 0
    while program and (byte := program.byte()) >> 4:
        opcode, immediate = divmod(byte, 16)
        times, skip = 0, 0
        match opcode:
            case 1:  # the kind of pointer, of which x86-64 has one
                pass
            case 2:
                segment, offset = immediate, program.number()
            case 3:
                offset += program.number()
            case 4:
                offset += 8 * immediate
            case 5 | 6:
                times = immediate if opcode == 5 else program.number()
            case 7:
                times, skip = 1, program.number()
            case 8:
                times, skip = program.number(), program.number()
            case _:
                raise corrupt(f"its rebase table has the unknown opcode {byte:#x}")
        for _ in range(times):
            yield segment, offset % (1 << 64)
            offset += 8 + skip


def _chained_fixups(file: MachOFile, table: memoryview) -> tuple[dict[int, int], dict[int, str]]:
    """Since macOS 12, each pointer holds its own target and the distance to the next."""
    starts, imports, strings, total, import_format = struct.unpack_from("<4xIIIII", table)
    if import_format not in _IMPORT_LAYOUTS:
        raise corrupt(f"its chained imports have the unknown format {import_format}")
    layout, shift = _IMPORT_LAYOUTS[import_format]
    rows = struct.iter_unpack(layout, table[imports : imports + total * struct.calcsize(layout)])
    names = [symbol_name(table[strings:], row >> shift) for (row,) in rows]
    rebased, bound = {}, {}
    for slot, word, origin in _chained_words(file, table[starts:]):
        if word >> 63:
            bound[slot] = names[word & 0xFF_FFFF]
        else:
            rebased[slot] = origin + (word & 0xF_FFFF_FFFF)
    return rebased, bound


def _chained_words(file: MachOFile, starts: memoryview) -> Iterator[tuple[int, int, int]]:
    """Each slot, what it holds, and the address from which its target counts."""
    (total,) = struct.unpack_from("<I", starts)
    for index, start in enumerate(struct.unpack_from(f"<{total}I", starts, 4)):
        if not start:
            continue
        segment = file.segments[index]
        page_size, pointer_format, pages = struct.unpack_from("<4xHH12xH", starts, start)
        if pointer_format not in (_POINTER_ABSOLUTE, _POINTER_OFFSET):
            raise corrupt(f"its chained pointers have the unknown format {pointer_format}")
        origin = file.base if pointer_format == _POINTER_OFFSET else 0
        for page, first in enumerate(struct.unpack_from(f"<{pages}H", starts, start + 22)):
            offset, more = page * page_size + first, first != _NO_CHAIN
            while more:
                if offset >= (page + 1) * page_size:
                    raise corrupt("a chain of pointers leaves its page")
                (word,) = struct.unpack_from("<Q", segment.contents, offset)
                yield segment.address + offset, word, origin
                step = 4 * (word >> 51 & 0xFFF)
                offset, more = offset + step, step > 0
