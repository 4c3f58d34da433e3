"""Keeping the tables of `switch` statements out of the sweep.

MSVC, and LLVM for macOS and Windows, put a function's jump tables after its last instruction but
within its bounds. Decoded, their entries would pass for instructions of any extension.
"""

from __future__ import annotations

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace

from isaforge.binary.image import Image

# lea REG, [rip + TABLE], a short way ahead. Entries count from the table.
_RELATIVE = re.compile(rb"\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](..[\x00-\x0f]\x00)", re.DOTALL)
# mov REG, [BASE + 4 * INDEX + TABLE]. The table and its entries count from the image's base.
_FROM_BASE = re.compile(
    rb"\x8b[\x84\x8c\x94\x9c\xa4\xac\xb4\xbc][\x80-\xbf](?=(...[\x00-\x3f]))", re.DOTALL
)


def without_jump_tables(image: Image, base: int | None = None) -> Image:
    """End each function at its first table. Its bounds must be in order; `base` is a PE file's."""
    bounds = array("Q", image.functions)
    starts = bounds[::2]
    for user, table, origin in _candidates(image, base):
        index = bisect_right(starts, user) - 1
        if index >= 0 and user < table <= bounds[2 * index + 1] - 8:
            # Bytes inside an instruction may match too, but no table of cases would follow.
            entries = image.code_at(table, 8)
            cases = (int.from_bytes(entries[at : at + 4], "little", signed=True) for at in (0, 4))
            if all(starts[index] <= origin + case <= table for case in cases):
                bounds[2 * index + 1] = table
    return replace(image, functions=bounds)


def _candidates(image: Image, base: int | None) -> Iterator[tuple[int, int, int]]:
    """The instruction that may use a table, that table, and what its entries count from."""
    for region in image.code:
        code = image.data[region.offset : region.offset + region.size]
        for found in _RELATIVE.finditer(code):
            table = region.address + found.end() + int.from_bytes(found[1], "little")
            yield region.address + found.start(), table, table
        if base is not None:
            for found in _FROM_BASE.finditer(code):
                yield (
                    region.address + found.start(),
                    base + int.from_bytes(found[1], "little"),
                    base,
                )
