"""The bounds of functions, from the tables for unwinding, which stripping leaves in place."""

from __future__ import annotations

import struct
from array import array
from operator import add

from isaforge.binary.elf.headers import PT_GNU_EH_FRAME, Headers, whole_rows
from isaforge.binary.image import CorruptBinaryError

# Version 1; a 32-bit pointer to .eh_frame; a 32-bit count; rows of 32-bit offsets.
_USUAL_INDEX = bytes([1, 0x1B, 0x03, 0x3B])
_RECORD = struct.Struct("<IIiI")  # length, CIE, start relative to this field, size of the code


def unwind_bounds(headers: Headers) -> array[int]:
    """Start, end, start, end... Empty where the tables are missing or of an unusual kind."""
    try:
        for segment in headers.segments_of(PT_GNU_EH_FRAME)[:1]:
            index = headers.bytes_at(segment.offset, segment.file_size, "unwind index")
            if index[:4] == _USUAL_INDEX:
                return _indexed_bounds(headers, index, segment.address)
        if section := headers.section_named(".eh_frame"):
            return _unindexed_bounds(headers.contents(section), section.address)
    except (struct.error, IndexError, OverflowError):
        raise CorruptBinaryError("ELF", "its unwind tables point outside the file") from None
    return array("Q")


def _indexed_bounds(headers: Headers, index: memoryview, base: int) -> array[int]:
    (count,) = struct.unpack_from("<I", index, 8)
    rows = whole_rows(index[12 : 12 + 8 * count], 8).cast("i")
    if not rows:
        return array("Q")
    # There may be a million rows, so they are read a column at a time.
    lowest = min(rows[1::2])
    if not any(0 <= base + lowest - each.address < each.file_size for each in headers.loads):
        return array("Q")  # the records were stripped, and their index was left
    words = whole_rows(headers.mapped(base + lowest, None, "unwind tables"), 4).cast("i")
    if words[(rows[1] - lowest) // 4 + 2] + rows[1] + 8 != rows[0]:
        return array("Q")  # the records have another encoding
    sizes = [words[(record - lowest) // 4 + 3] for record in rows[1::2]]
    starts = array("Q", [base + offset for offset in rows[0::2]])
    bounds = array("Q", bytes(16 * len(starts)))
    bounds[0::2], bounds[1::2] = starts, array("Q", map(add, starts, sizes))
    return bounds


def _unindexed_bounds(records: memoryview, address: int) -> array[int]:
    bounds = array("Q")
    offset = 0
    while offset + _RECORD.size <= len(records):
        length, cie, distance, size = _RECORD.unpack_from(records, offset)
        start = address + offset + 8 + distance
        if length and cie and start >= 0:
            bounds.extend([start, start + size])
        offset += 4 + length
    return bounds
