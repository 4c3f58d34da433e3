"""The headers of a PE file, and its bytes by address.

Tables refer to each other by relative address (RVA), which counts from the image's base.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from isaforge.binary.image import CorruptBinaryError
from isaforge.binary.strings import string_at

_COFF = struct.Struct("<4sHH4xIIHH")
_OPTIONAL = struct.Struct("<H14xI4xQ76xI")  # magic, entry point, base, number of directories
_SECTION = struct.Struct("<8sIIII12xI")
_AMD64, _PE32_PLUS, _DLL = 0x8664, 0x20B, 0x2000
_EXECUTABLE, _WRITABLE = 0x2000_0000, 0x8000_0000
_DIRECTORIES, _SYMBOL_SIZE = 16, 18
_HIGHEST_BASE = (1 << 64) - (1 << 34)
"""Leaves room for any sum of 32-bit addresses and sizes."""
_NOTHING = memoryview(b"")


class Directory(IntEnum):
    EXPORTS = 0
    IMPORTS = 1
    EXCEPTIONS = 3
    RELOCATIONS = 5
    TLS = 9
    DELAYED_IMPORTS = 13
    CLR = 14


@dataclass(frozen=True)
class PeSection:
    name: str
    addresses: range
    offset: int
    contents: memoryview
    """The part that the file holds. The rest of `addresses` is filled with zeros."""
    executable: bool
    writable: bool


@dataclass(frozen=True)
class PeFile:
    """For another machine than x86-64, only the first three fields are set."""

    data: memoryview
    machine: int
    is_dll: bool
    base: int = 0
    entry_point: int = 0
    sections: tuple[PeSection, ...] = ()
    directories: tuple[tuple[int, int], ...] = ()
    """The RVA and size of each `Directory`."""
    symbols: memoryview = _NOTHING
    strings: memoryview = _NOTHING

    def section_of(self, address: int) -> PeSection | None:
        for section in self.sections:
            if address in section.addresses:
                return section
        return None

    def is_code(self, address: int) -> bool:
        section = self.section_of(address)
        return section is not None and section.executable

    def at(self, rva: int) -> memoryview:
        """The bytes from `rva` to the end of its section."""
        section = self.section_of(self.base + rva)
        if section is None:
            raise corrupt(f"a table refers to {rva:#x}, which is in no section")
        return section.contents[self.base + rva - section.addresses.start :]

    def quad(self, rva: int) -> int:
        return int.from_bytes(self.at(rva)[:8], "little")

    def directory(self, directory: Directory) -> memoryview:
        rva, size = self.directories[directory]
        if not (rva and size):
            return _NOTHING
        if size > len(self.at(rva)):
            raise corrupt(f"the table of {directory.name.lower()} is larger than its section")
        return self.at(rva)[:size]


def corrupt(cause: str) -> CorruptBinaryError:
    return CorruptBinaryError("PE", cause)


def read_headers(data: memoryview) -> PeFile:
    try:
        return _headers(data)
    except struct.error as error:
        raise corrupt("it ends within its headers") from error


def _headers(data: memoryview) -> PeFile:
    (start,) = struct.unpack_from("<60xI", data)
    signature, machine, sections, symbols_at, symbols, size, flags = _COFF.unpack_from(data, start)
    if signature != b"PE\0\0":
        raise corrupt("it has no PE signature")
    if machine != _AMD64:
        return PeFile(data, machine, bool(flags & _DLL))
    optional = start + _COFF.size
    magic, entry_point, base, present = _OPTIONAL.unpack_from(data, optional)
    if magic != _PE32_PLUS or base > _HIGHEST_BASE:
        raise corrupt("its optional header is not that of a 64-bit image")
    directories = tuple(
        struct.unpack_from("<II", data, optional + _OPTIONAL.size + 8 * index)
        if index < present
        else (0, 0)
        for index in range(_DIRECTORIES)
    )
    # The loader ignores the symbols, and tools that strip them may leave the header as it was.
    strings_at = symbols_at + symbols * _SYMBOL_SIZE
    has_symbols = symbols_at and strings_at <= len(data)
    strings = data[strings_at:] if has_symbols else _NOTHING
    return PeFile(
        data,
        machine,
        bool(flags & _DLL),
        base,
        entry_point,
        tuple(_sections(data, optional + size, sections, base)),
        directories,
        data[symbols_at:strings_at] if has_symbols else _NOTHING,
        strings,
    )


def _sections(data: memoryview, table: int, total: int, base: int) -> Iterator[PeSection]:
    end = 0
    for index in range(total):
        row = _SECTION.unpack_from(data, table + index * _SECTION.size)
        raw_name, size, rva, stored, offset, flags = row
        name = string_at(raw_name)
        size = size or stored
        stored = min(stored, size) if offset else 0
        if offset + stored > len(data):
            raise corrupt(f"section {name} lies beyond the end of the file")
        if rva < end:
            raise corrupt(f"section {name} overlaps the one before it")
        end = rva + size
        yield PeSection(
            name,
            range(base + rva, base + end),
            offset,
            data[offset : offset + stored],
            executable=bool(flags & _EXECUTABLE),
            writable=bool(flags & _WRITABLE),
        )
