"""The headers of a 64-bit ELF file: its segments, sections and dynamic tags."""

from __future__ import annotations

import struct
from typing import NamedTuple

from isaforge.binary.image import CorruptBinaryError
from isaforge.binary.strings import string_at

PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE = 1, 2, 3, 4
PT_GNU_EH_FRAME, PT_GNU_RELRO = 0x6474E550, 0x6474E552
PF_X, PF_W = 1, 2
SHT_NOBITS = 8
SHF_EXECINSTR = 4

_HEADER = struct.Struct("<16xH6xQQQ8xH2xHH")
_SEGMENT = struct.Struct("<IIQQ8xQQQ")
_SECTION = struct.Struct("<IIQQQQI20x")
_TAG = struct.Struct("<QQ")
_SHN_XINDEX = 0xFFFF


class ElfSegment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    file_size: int
    memory_size: int
    alignment: int


class ElfSection(NamedTuple):
    name_offset: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int


class Headers:
    """Every read is checked against the file's length."""

    def __init__(self, data: memoryview) -> None:
        self.data = data
        self.type, self.entry, segments_at, sections_at, segments, sections, names = _HEADER.unpack(
            self.bytes_at(0, _HEADER.size, "header")
        )
        table = self.bytes_at(segments_at, segments * _SEGMENT.size, "program headers")
        self.segments = [ElfSegment(*row) for row in _SEGMENT.iter_unpack(table)]
        self.loads = self.segments_of(PT_LOAD)
        self.sections, self._section_names = self._read_sections(sections_at, sections, names)
        # A file of debugging symbols keeps the headers of the code that it describes, but no code.
        self.has_code = not self.sections or any(map(holds_code, self.sections))
        for segment in self.loads if self.has_code else ():
            self.bytes_at(segment.offset, segment.file_size, "segments")

    def bytes_at(self, offset: int, size: int, what: str) -> memoryview:
        if size and offset + size > len(self.data):
            raise CorruptBinaryError("ELF", f"the file ends before the end of its {what}")
        return self.data[offset : offset + size]

    def mapped(self, address: int, size: int | None, what: str) -> memoryview:
        """The bytes that are loaded at `address`; without a size, all to the end of the segment."""
        for segment in self.loads:
            room = segment.address + segment.file_size - address
            if segment.address <= address and (size or 0) <= room and room > 0:
                offset = segment.offset + address - segment.address
                return self.bytes_at(offset, room if size is None else size, what)
        if size == 0:
            return self.data[:0]
        raise CorruptBinaryError("ELF", f"no segment holds its {what}")

    def segments_of(self, type: int) -> list[ElfSegment]:
        return [segment for segment in self.segments if segment.type == type]

    def name_of(self, section: ElfSection) -> str:
        return string_at(self._section_names, section.name_offset)

    def contents(self, section: ElfSection) -> memoryview:
        size = 0 if section.type == SHT_NOBITS else section.size
        return self.bytes_at(section.offset, size, "sections")

    def section_named(self, name: str) -> ElfSection | None:
        return next((each for each in self.sections if self.name_of(each) == name), None)

    def dynamic_tags(self) -> list[tuple[int, int]]:
        tags = []
        for segment in self.segments_of(PT_DYNAMIC)[:1]:
            table = self.bytes_at(segment.offset, segment.file_size, "dynamic section")
            for tag, value in _TAG.iter_unpack(whole_rows(table, _TAG.size)):
                if not tag:
                    break
                tags.append((tag, value))
        return tags

    def _read_sections(
        self, at: int, count: int, names: int
    ) -> tuple[list[ElfSection], memoryview]:
        if not at:
            return [], self.data[:0]
        first = ElfSection(*_SECTION.unpack(self.bytes_at(at, _SECTION.size, "section headers")))
        table = self.bytes_at(at, (count or first.size) * _SECTION.size, "section headers")
        sections = [ElfSection(*row) for row in _SECTION.iter_unpack(table)]
        names = first.link if names == _SHN_XINDEX else names
        return sections, self.contents(sections[names]) if names < len(sections) else self.data[:0]


def holds_code(section: ElfSection) -> bool:
    return bool(section.flags & SHF_EXECINSTR) and section.type != SHT_NOBITS


def whole_rows(table: memoryview, row_size: int) -> memoryview:
    return table[: len(table) - len(table) % row_size]
