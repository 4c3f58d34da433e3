"""The GPUs that CUDA fat binaries hold code for.

A fat binary is a header and a run of entries, one a target. Only an entry's payload is ever
compressed, so its header tells the target without anything being unpacked.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from isaforge.base.errors import IsaforgeError

CUDA_SECTIONS = frozenset({".nv_fatbin", "__nv_relfatbin", "__nv_fatbin", ".nv_fatb", "__nv_rel"})
"""The sections that nvcc puts fat binaries in. PE cuts their names to eight characters."""

Kind = Literal["sass", "ptx"]
Suffix = Literal["", "a", "f"]

_START = re.compile(re.escape(struct.pack("<IH", 0xBA55ED50, 1)))
_HEADER = struct.Struct("<6xHQ")  # the sizes of the header and of its entries
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")  # kind, header size, payload size, capability, flags
_KINDS: dict[int, Kind] = {1: "ptx", 2: "sass"}
_SUFFIX_FLAGS: dict[int, Suffix] = {0x100000: "a", 0x200000: "f"}


@dataclass(frozen=True, order=True)
class CudaTarget:
    """One GPU that there is machine code (SASS) or compilable code (PTX) for."""

    kind: Kind
    capability: int
    """86 for compute capability 8.6."""
    suffix: Suffix = ""
    """`a`: the code runs on this very capability only. `f`: only within its family."""

    def __str__(self) -> str:
        return f"{'sm' if self.kind == 'sass' else 'compute'}_{self.capability}{self.suffix}"


@dataclass(frozen=True)
class CudaTargets:
    """All that one binary holds GPU code for."""

    targets: tuple[CudaTarget, ...] = ()

    @property
    def sass(self) -> tuple[int, ...]:
        return self._capabilities("sass")

    @property
    def ptx(self) -> tuple[int, ...]:
        return self._capabilities("ptx")

    def _capabilities(self, kind: Kind) -> tuple[int, ...]:
        return tuple(sorted({each.capability for each in self.targets if each.kind == kind}))


def read_cuda_targets(sections: Iterable[memoryview]) -> CudaTargets | None:
    """The targets in the contents of a binary's `CUDA_SECTIONS`, or None if there are none."""
    targets = {
        target
        for section in sections
        for start, end in _fat_binaries(section)
        for target in _targets(section, start, end)
    }
    return CudaTargets(tuple(sorted(targets))) if targets else None


def _fat_binaries(section: memoryview) -> Iterator[tuple[int, int]]:
    """Where the entries of each fat binary start and end. Linkers put padding between them."""
    end = 0
    while found := _START.search(section, end):
        header_size, size = _unpack(_HEADER, section, found.start(), len(section))
        start = found.start() + header_size
        end = start + size
        if header_size < _HEADER.size or end > len(section):
            raise _corrupt()
        yield start, end


def _targets(section: memoryview, offset: int, end: int) -> Iterator[CudaTarget]:
    while offset < end:
        kind, header_size, size, capability, flags = _unpack(_ENTRY, section, offset, end)
        offset += header_size + size
        if header_size < _ENTRY.size or offset > end:
            raise _corrupt()
        # Other kinds, such as the input to link-time optimisation, are not loaded by a driver.
        if kind in _KINDS:
            suffix = next((word for flag, word in _SUFFIX_FLAGS.items() if flags & flag), None)
            yield CudaTarget(_KINDS[kind], capability, suffix or "")


def _unpack(layout: struct.Struct, section: memoryview, offset: int, end: int) -> tuple[int, ...]:
    if offset + layout.size > end:
        raise _corrupt()
    return layout.unpack_from(section, offset)


def _corrupt() -> IsaforgeError:
    return IsaforgeError("a CUDA fat binary in it is cut off or corrupt", "get the file again")
