"""The headers of a Mach-O file: its slices, load commands, segments and sections."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from isaforge.binary.image import X86_64, CorruptBinaryError
from isaforge.binary.strings import string_at

_SLICE_LAYOUTS = {b"\xca\xfe\xba\xbe": ">8xII4x", b"\xca\xfe\xba\xbf": ">8xQQ8x"}
_BYTE_ORDERS = {
    b"\xcf\xfa\xed\xfe": "<",
    b"\xce\xfa\xed\xfe": "<",
    b"\xfe\xed\xfa\xcf": ">",
    b"\xfe\xed\xfa\xce": ">",
}
_ARCHITECTURES = {
    0x0100_0007: X86_64,
    0x0100_000C: "aarch64",
    0x0100_0012: "ppc64",
    7: "i386",
    12: "arm",
    18: "ppc",
}
_HASWELL_SUBTYPE = 8
_HEADER_SIZE = 32
_SEGMENT = struct.Struct("<8x16sQ8xQQ4xII4x")  # name, address, offset, size, protection, sections
_SECTION = struct.Struct("<16s16xQQI12xII8x")  # name, address, size, offset, flags, first symbol
_WRITABLE = 2
_HAS_INSTRUCTIONS = 0x8000_0400
_ZERO_FILLED = (0x1, 0xC, 0x12)
_DEBUG_SYMBOLS = 10
_NOTHING = memoryview(b"")


class Command(IntEnum):
    SYMTAB = 0x2
    UNIX_THREAD = 0x5
    DYSYMTAB = 0xB
    LOAD_DYLIB = 0xC
    ID_DYLIB = 0xD
    SEGMENT = 0x19
    DYLD_INFO = 0x22
    VERSION_MIN_MACOS = 0x24
    FUNCTION_STARTS = 0x26
    BUILD_VERSION = 0x32
    REEXPORT_DYLIB = 0x8000_001F
    DYLD_INFO_ONLY = 0x8000_0022
    LOAD_UPWARD_DYLIB = 0x8000_0023
    MAIN = 0x8000_0028
    EXPORTS_TRIE = 0x8000_0033
    CHAINED_FIXUPS = 0x8000_0034


class SectionType(IntEnum):
    SYMBOL_POINTERS = 0x6
    LAZY_SYMBOL_POINTERS = 0x7
    INIT_POINTERS = 0x9
    INIT_OFFSETS = 0x16


@dataclass(frozen=True)
class MachSegment:
    name: str
    address: int
    contents: memoryview


@dataclass(frozen=True)
class MachSection:
    name: str
    address: int
    size: int
    offset: int
    contents: memoryview
    """Empty where it is filled with zeros."""
    type: int
    is_code: bool
    writable: bool
    first_indirect_symbol: int

    @property
    def addresses(self) -> range:
        return range(self.address, self.address + self.size)


@dataclass(frozen=True)
class MachOFile:
    """One slice. Only those for x86-64 are read past their header."""

    data: memoryview
    architecture: str
    is_haswell: bool
    """Built as `x86_64h`, which dyld loads only on a CPU of level 3."""
    file_type: int
    commands: tuple[tuple[int, memoryview], ...] = ()
    segments: tuple[MachSegment, ...] = ()
    sections: tuple[MachSection, ...] = ()
    symbols: memoryview = _NOTHING
    strings: memoryview = _NOTHING

    @property
    def base(self) -> int:
        """The address of the header, from which dyld's tables count."""
        return next((each.address for each in self.segments if each.name == "__TEXT"), 0)

    def commands_of(self, *kinds: Command) -> Iterator[memoryview]:
        return (command for kind, command in self.commands if kind in kinds)

    def part(self, offset: int, size: int) -> memoryview:
        return _part(self.data, offset, size)

    def linkedit(self, kind: Command) -> memoryview:
        """The table that a command of an offset and a size points at; empty if there is none."""
        command = next(self.commands_of(kind), None)
        return self.part(*struct.unpack_from("<8xII", command)) if command else _NOTHING


class Cursor:
    """Reads dyld's streams of bytes, LEB128 numbers and strings. IndexError past their end."""

    def __init__(self, data: memoryview, position: int = 0) -> None:
        self._data = data
        self.position = position

    def __bool__(self) -> bool:
        return self.position < len(self._data)

    def byte(self) -> int:
        self.position += 1
        return self._data[self.position - 1]

    def number(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise corrupt("a number in one of its tables has no end")

    def numbers_until_zero(self) -> Iterator[int]:
        while self and (number := self.number()):
            yield number

    def string(self) -> str:
        return bytes(iter(self.byte, 0)).decode(errors="replace")


def corrupt(cause: str) -> CorruptBinaryError:
    return CorruptBinaryError("Mach-O", cause)


def symbol_name(strings: memoryview, offset: int) -> str:
    """A symbol as its source spells it, without the underscore that the compiler adds."""
    return string_at(strings, offset).removeprefix("_")


def read_headers(data: memoryview) -> MachOFile:
    """The slice that the oldest x86-64 CPU would load, or else the first."""
    slices = [_header(each) for each in _slices(data)]
    if not slices:
        raise corrupt("it is a universal file without slices")
    file = min(slices, key=lambda each: (each.architecture != X86_64, each.is_haswell))
    if file.architecture != X86_64 or file.file_type == _DEBUG_SYMBOLS:
        return file
    file = replace(file, commands=tuple(_commands(file.data)))
    segments = list(file.commands_of(Command.SEGMENT))
    symtab = next(file.commands_of(Command.SYMTAB), memoryview(bytes(24)))
    symbols_at, symbols, strings_at, strings = struct.unpack_from("<8xIIII", symtab)
    return replace(
        file,
        segments=tuple(_segment(file, command) for command in segments),
        sections=tuple(section for command in segments for section in _sections(file, command)),
        symbols=file.part(symbols_at, 16 * symbols),
        strings=file.part(strings_at, strings),
    )


def _part(data: memoryview, offset: int, size: int) -> memoryview:
    if size and offset + size > len(data):
        raise corrupt(f"it has {len(data)} bytes, and its headers tell of {offset + size}")
    return data[offset : offset + size]


def _slices(data: memoryview) -> list[memoryview]:
    if layout := _SLICE_LAYOUTS.get(bytes(data[:4])):
        (total,) = struct.unpack_from(">4xI", data)
        table = _part(data, 8, total * struct.calcsize(layout))
        return [_part(data, offset, size) for offset, size in struct.iter_unpack(layout, table)]
    return [data]


def _header(data: memoryview) -> MachOFile:
    if bytes(data[:8]) == b"!<arch>\n":
        return MachOFile(data, "static archive", is_haswell=False, file_type=1)
    if not (order := _BYTE_ORDERS.get(bytes(data[:4]))):
        raise corrupt("a slice does not begin with a Mach-O header")
    cpu, subtype, file_type = struct.unpack_from(f"{order}4xIII", data)
    architecture = _ARCHITECTURES.get(cpu, f"machine {cpu:#x}")
    is_haswell = architecture == X86_64 and subtype & 0xFF == _HASWELL_SUBTYPE
    return MachOFile(data, architecture, is_haswell, file_type)


def _commands(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    total, size = struct.unpack_from("<16xII", data)
    rest = _part(data, _HEADER_SIZE, size)
    for _ in range(total):
        kind, size = struct.unpack_from("<II", rest)
        if not 8 <= size <= len(rest):
            raise corrupt("a load command has an impossible size")
        yield kind, rest[:size]
        rest = rest[size:]


def _segment(file: MachOFile, command: memoryview) -> MachSegment:
    name, address, offset, size, _, _ = _SEGMENT.unpack_from(command)
    _check_addresses(address, size)
    return MachSegment(string_at(name), address, file.part(offset, size))


def _sections(file: MachOFile, command: memoryview) -> Iterator[MachSection]:
    *_, protection, total = _SEGMENT.unpack_from(command)
    for index in range(total):
        row = _SECTION.unpack_from(command, _SEGMENT.size + index * _SECTION.size)
        name, address, size, offset, flags, first_indirect_symbol = row
        _check_addresses(address, size)
        yield MachSection(
            string_at(name),
            address,
            size,
            offset,
            contents=_NOTHING if flags & 0xFF in _ZERO_FILLED else file.part(offset, size),
            type=flags & 0xFF,
            is_code=bool(flags & _HAS_INSTRUCTIONS),
            writable=bool(protection & _WRITABLE),
            first_indirect_symbol=first_indirect_symbol,
        )


def _check_addresses(address: int, size: int) -> None:
    if address + size > (1 << 64) - (1 << 32):
        raise corrupt("a segment lies beyond the end of the address space")
