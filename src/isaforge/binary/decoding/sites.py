"""The sites in a file where an instruction depends on the CPU, and edits to copies of them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from importlib import import_module
from types import ModuleType

MOST_KINDS = 256
_SITE_SHIFT = 16


class Edit(IntEnum):
    """What to do to a site. The last two replace its first byte with an invalid opcode."""

    LEAVE = 0
    RESTORE = 1
    DROP_REP = 2
    """Make LZCNT a BSR, and TZCNT a BSF, as a CPU without them does."""
    TRAP = 0x06
    BREAKPOINT = 0x07


@dataclass(frozen=True)
class SiteKind:
    """Sites that need the same features. The kind that needs none and asks nothing is TZCNT."""

    features: frozenset[str]
    asks_cpu: bool
    doubtful: int
    """How many more places look like this kind, and are no sites because they may be data."""


@dataclass(frozen=True)
class Site:
    offset: int
    first_byte: int
    kind: int


@dataclass(frozen=True)
class Sites:
    """An `edits` argument holds one `Edit` for each of `MOST_KINDS`."""

    rows: memoryview
    """A sorted word for each site: its offset in the file, its first byte, and its kind."""
    kinds: tuple[SiteKind, ...]

    def at(self, offset: int) -> Site | None:
        rows = self._within(offset, offset + 1)
        return Site(offset, rows[0] >> 8 & 0xFF, rows[0] & 0xFF) if rows else None

    def spans(self, start: int, end: int, edits: bytes) -> Iterator[tuple[int, int]]:
        """The parts of a range of the file that `edits` change, in short runs of pages."""
        bounds = memoryview(extension().spans(self._within(start, end), edits)).cast("Q")
        for first, last in zip(bounds[::2], bounds[1::2], strict=True):
            yield first, min(last, end)

    def overwrite(self, code: bytearray, offset: int, edits: bytes) -> None:
        """Edit `code`, which is a copy of the file from `offset` on."""
        rows = self._within(offset, offset + len(code))
        extension().overwrite(code, offset, rows, edits, Edit.TRAP)

    def _within(self, start: int, end: int) -> memoryview:
        first, last = (bisect_left(self.rows, offset << _SITE_SHIFT) for offset in (start, end))
        return self.rows[first:last]


def extension() -> ModuleType:
    """The C extension. Sites have no version in Python, which would be too slow to be of use."""
    return import_module("isaforge.binary._native")
