"""What CPUID and XGETBV answer for a CPU.

The answers are made from nothing, not masked from the host's, so that no feature which isaforge
does not know shows through. They describe one package, with one thread on each core.
"""

from __future__ import annotations

import struct
from functools import reduce
from operator import or_

from isaforge.isa.cpu import Cpu
from isaforge.isa.cpuid import BITS, EAX, EBX, ECX, EDX, HYPERVISOR, OSXSAVE, Bit, state_needed
from isaforge.isa.host import host_cpuid
from isaforge.tracing.models import AMD, model_of, processor_count

_EXTENDED = 0x80000000
_TOPOLOGY, _SAVED_STATE, _TILES = 0xB, 0xD, (0x1D, 0x1E)
_HAVE_SUBLEAVES = {4, 7, _TOPOLOGY, _SAVED_STATE, *_TILES}
NAME_THE_PROCESSOR = (1, _TOPOLOGY)
"""The leaves whose answer depends on which processor asks."""

# All from the FPU to SSE2 and several cores; and SYSCALL, NX and long mode.
_OLD_FEATURES, _OLD_EXTENDED_FEATURES = 0x178BFBFF, 0x20100800
_AMD_REPEATS = 0x01C3F3FF
_X87_AND_SSE_STATE, _PKU_STATE = 0x3, 0x200
# The bits that are no feature, each with a feature that came at the same time.
_COMPANIONS = {
    OSXSAVE: "xsave",
    Bit(7, 0, EBX, 9): "fsgsbase",  # fast REP MOVSB
    Bit(7, 0, ECX, 4): "pku",  # the OS has turned it on
    Bit(_EXTENDED + 1, 0, ECX, 8): "adx",  # PREFETCHW
}
# Type (data, instructions, both), level and KiB. Each has 8 ways, and lines of 64 bytes.
_CACHES = ((1, 1, 32), (2, 1, 32), (3, 2, 256), (3, 3, 8192))

_Table = dict[tuple[int, int], list[int]]


class Answers:
    def __init__(self, cpu: Cpu) -> None:
        state = reduce(or_, map(state_needed, cpu.features), _X87_AND_SSE_STATE)
        state |= _PKU_STATE if "pku" in cpu.features else 0
        self.state = state if "xsave" in cpu.features else None
        """XCR0, which XGETBV reads, on a CPU that has it."""
        self._table = _identity(cpu) | _caches() | _topology() | _saved_state(cpu, state)
        bits = [BITS[feature] for feature in cpu.features if feature in BITS]
        bits += [bit for bit, feature in _COMPANIONS.items() if feature in cpu.features]
        bits += [HYPERVISOR] if cpu.virtual else []
        for bit in bits:
            words = self._table.setdefault((bit.leaf, bit.subleaf), [0] * 4)
            words[bit.register] |= 1 << bit.position

    def cpuid(self, leaf: int, subleaf: int, processor: int = 0) -> list[int]:
        """EAX, EBX, ECX and EDX."""
        key = leaf, subleaf if leaf in _HAVE_SUBLEAVES else 0
        eax, ebx, ecx, edx = self._table.get(key, [0] * 4)
        if leaf == 1:
            ebx |= processor % 256 << 24
        elif leaf == _TOPOLOGY:
            ecx, edx = ecx | subleaf % 256, processor
        return [eax, ebx, ecx, edx]


def _identity(cpu: Cpu) -> _Table:
    model = model_of(cpu)
    first, middle, last = struct.unpack("<3I", model.vendor.encode())
    family = min(model.family, 15)
    signature = (model.family - family) << 20 | model.number // 16 << 16
    signature |= family << 8 | model.number % 16 << 4 | 1
    repeated = _AMD_REPEATS if model.vendor == AMD else 0
    brand = struct.unpack("<12I", cpu.name.encode("ascii", "replace")[:47].ljust(48, b"\0"))
    return {
        (0, 0): [_TILES[-1] if "amx_tile" in cpu.features else _SAVED_STATE, first, last, middle],
        (1, 0): [signature, min(processor_count(), 255) << 16 | 8 << 8, 0, _OLD_FEATURES],
        (7, 0): [1, 0, 0, 0],
        (_EXTENDED, 0): [_EXTENDED + 8, first, last, middle],
        (_EXTENDED + 1, 0): [signature, 0, 0, _OLD_EXTENDED_FEATURES | repeated],
        **{(_EXTENDED + 2 + n, 0): list(brand[4 * n : 4 * n + 4]) for n in range(3)},
        # The widths of addresses, and AMD's count of cores.
        (_EXTENDED + 8, 0): [48 << 8 | 46, 0, min(processor_count(), 256) - 1, 0],
    }


def _caches() -> _Table:
    cores = min(processor_count(), 64)
    table = {
        # The same caches by Intel's codes, without which glibc asks twice as often, and as AMD's.
        (2, 0): [0x21302C01, 0, 0, 0x47],
        (_EXTENDED + 5, 0): [0, 0, 0x20080140, 0x20080140],
        (_EXTENDED + 6, 0): [0, 0, 0x01006140, 0x00406140],
    }
    for index, (type, level, size) in enumerate(_CACHES):
        sharers = cores if level == 3 else 1
        eax = (cores - 1) << 26 | (sharers - 1) << 14 | 1 << 8 | level << 5 | type
        table[4, index] = [eax, 7 << 22 | 63, size * 1024 // (8 * 64) - 1, 0]
    return table


def _topology() -> _Table:
    count = processor_count()
    return {
        (_TOPOLOGY, 0): [0, 1, 1 << 8, 0],
        (_TOPOLOGY, 1): [(count - 1).bit_length(), count, 2 << 8, 0],
    }


def _saved_state(cpu: Cpu, state: int) -> _Table:
    """The sizes stay the host's, since it is the host's XSAVE that fills what a program allots."""
    if "xsave" not in cpu.features:
        return {}
    keys = [(_SAVED_STATE, part) for part in range(state.bit_length()) if state >> part & 1]
    if "amx_tile" in cpu.features:
        keys += [(leaf, subleaf) for leaf in _TILES for subleaf in (0, 1)]
    table = {key: list(host_cpuid(*key)) for key in keys}
    table[_SAVED_STATE, 0][EAX], table[_SAVED_STATE, 0][EDX] = state, 0
    table[_SAVED_STATE, 1] = [0, table[_SAVED_STATE, 1][EBX], 0, 0]
    return table
