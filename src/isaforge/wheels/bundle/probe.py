"""The machine code with which a bundle's loader asks the CPU for its features.

It fills a zeroed buffer with XCR0 and then the four registers of each CPUID leaf of interest. Read
as one little-endian integer, that answer has a feature exactly where it has the feature's mask.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable
from dataclasses import dataclass

from isaforge.isa.cpuid import AVX512_STATE, AVX_STATE, BITS, OSXSAVE, state_needed

_EXTENDED = 0x80000000
# Every x86-64 CPU has these. Asking costs a trap in a virtual machine, so we do not ask twice.
_ALWAYS_THERE = (1, _EXTENDED + 1)
_XCR0_BYTES, _LEAF_BYTES = 4, 16


@dataclass(frozen=True)
class Probe:
    leaves: tuple[tuple[int, int], ...]
    """Each with its subleaf. The first tells whether XGETBV may be used."""
    platform: str
    """The platform tag of the wheel that it goes into."""

    @classmethod
    def of(cls, features: Iterable[str], platform: str) -> Probe:
        bits = [OSXSAVE, *(BITS[feature] for feature in features)]
        return cls(tuple(sorted({(bit.leaf, bit.subleaf) for bit in bits})), platform)

    @property
    def answer_size(self) -> int:
        return self._offset(len(self.leaves))

    def mask(self, feature: str) -> int:
        bit, state = BITS[feature], state_needed(feature)
        if state == AVX512_STATE and self.platform.startswith("macosx"):
            state = AVX_STATE  # macOS turns the AVX-512 registers on at their first use.
        offset = self._offset(self.leaves.index((bit.leaf, bit.subleaf))) + 4 * bit.register
        return 1 << (8 * offset + bit.position) | state

    def code(self) -> bytes:
        """A C function of the platform's convention: `void probe(char *answer)`."""
        windows = self.platform.startswith("win")
        read_xcr0 = assemble(
            "31c9",  # xor ecx, ecx
            "0f01d0",  # xgetbv
            "418900",  # mov [r8], eax
        )
        first, *others = (self._read_leaf(index) for index in range(len(self.leaves)))
        return assemble(
            "4989c8" if windows else "4989f8",  # mov r8, rcx or rdi
            "53",  # push rbx
            first,
            "f7c1" + dword(1 << OSXSAVE.position),  # test ecx, OSXSAVE
            f"74{len(read_xcr0):02x}",  # jz past it
            read_xcr0,
            *others,
            "5b",  # pop rbx
            "c3",  # ret
        )

    def _read_leaf(self, index: int) -> bytes:
        (leaf, subleaf), offset = self.leaves[index], self._offset(index)
        read = assemble(
            "b8" + dword(leaf),  # mov eax, leaf
            "b9" + dword(subleaf),  # mov ecx, subleaf
            "0fa2",  # cpuid
            "418980" + dword(offset),  # mov [r8 + offset], eax
            "418998" + dword(offset + 4),  # mov [r8 + offset + 4], ebx
            "418988" + dword(offset + 8),  # mov [r8 + offset + 8], ecx
            "418990" + dword(offset + 12),  # mov [r8 + offset + 12], edx
        )
        if leaf in _ALWAYS_THERE:
            return read
        # A leaf beyond the last one would answer with another leaf's data.
        return assemble(
            "b8" + dword(leaf & _EXTENDED),  # mov eax, the leaf that names the last one
            "0fa2",  # cpuid
            "3d" + dword(leaf),  # cmp eax, leaf
            f"72{len(read):02x}",  # jb past it
            read,
        )

    @staticmethod
    def _offset(index: int) -> int:
        return _XCR0_BYTES + _LEAF_BYTES * index


def assemble(*parts: str | bytes) -> bytes:
    """Join instructions, given in hexadecimal, and code that is already assembled."""
    return b"".join(bytes.fromhex(part) if isinstance(part, str) else part for part in parts)


def dword(number: int) -> str:
    return struct.pack("<I", number & 0xFFFFFFFF).hex()
