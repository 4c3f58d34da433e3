"""The CPUs for which checks are evaluated, and what CPUID and XGETBV say on each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from operator import or_

from isaforge.audit.analysis.evaluation.values import (
    ALL,
    LANE,
    LANES,
    UNKNOWN_ANSWER,
    Lanes,
    Value,
    per_lane,
)
from isaforge.isa.cpuid import BITS, EAX, EBX, ECX, EDX, OSXSAVE, state_needed
from isaforge.isa.features import FEATURES
from isaforge.isa.names import named_cpu

_INTEL, _AMD = b"GenuineIntel", b"AuthenticAMD"
_EXTENDED = 0x80000000
_LAST_LEAF = {0: 13, _EXTENDED: _EXTENDED + 8}
_ON_EVERY_CPU = {
    (1, EDX): 0x078BFBFF,
    (_EXTENDED + 1, EDX): 0x20100800,
    (_EXTENDED + 8, EAX): 0x3028,
}
"""The bits up to SSE2; SYSCALL, NX and long mode; and the widths of addresses."""
_WITH_SUBLEAVES = (7, 13)
_X87_AND_SSE_STATE = 3

# Real CPUs only: code may fairly assume that one with AVX2 has BMI2. The number is the family and
# model that CPUID gives, by which some libraries choose.
_MODELS = (
    ("x86_64", "", 0xF41),
    ("nocona", "", 0xF43),
    ("core2", "", 0x6FB),
    ("core2", "sse4_1", 0x10676),
    ("k10", "", 0x100F42),
    ("nehalem", "", 0x106A5),
    ("westmere", "", 0x206C2),
    ("sandybridge", "", 0x206A7),
    ("ivybridge", "", 0x306A9),
    ("bulldozer", "", 0x600F12),
    ("haswell", "", 0x306C3),
    ("broadwell", "", 0x306D4),
    ("zen3", "", 0xA20F10),
    ("skylake_avx512", "", 0x50654),
    ("icelake", "", 0x606A6),
    ("sapphirerapids", " ".join(FEATURES), 0x806F8),
)


@dataclass(frozen=True)
class Processor:
    features: frozenset[str]
    reported: frozenset[str]
    """What CPUID says. Only a test makes it differ from `features`."""
    vendor: bytes
    signature: int

    def cpuid(self, leaf: int, subleaf: int) -> list[int] | None:
        """EAX, EBX, ECX and EDX, or None for a leaf about something else, such as caches."""
        if leaf in _LAST_LEAF:
            b, d, c = (int.from_bytes(self.vendor[at : at + 4], "little") for at in (0, 4, 8))
            return [_LAST_LEAF[leaf], b, c, d]
        if leaf not in (1, 7, 13, _EXTENDED + 1, _EXTENDED + 8):
            return None
        words = [_ON_EVERY_CPU.get((leaf, register), 0) for register in (EAX, EBX, ECX, EDX)]
        bits = [BITS[each] for each in self.reported] + [OSXSAVE] * ("xsave" in self.reported)
        for bit in bits:
            if bit.leaf == leaf and (bit.subleaf == subleaf or leaf not in _WITH_SUBLEAVES):
                words[bit.register] |= 1 << bit.position
        if leaf == 1:
            words[EAX] = self.signature
        elif (leaf, subleaf) == (7, 0):
            words[EAX] = 1  # the last subleaf
        return words

    @property
    def enabled_state(self) -> int:
        return reduce(or_, map(state_needed, self.reported), _X87_AND_SSE_STATE)


@cache
def real_processors() -> tuple[Processor, ...]:
    """From the oldest to one that has everything."""
    found = []
    for name, more, signature in _MODELS:
        cpu = named_cpu(name)
        features = cpu.features.union(more.split())
        vendor = _AMD if cpu.vendor == _AMD.decode() else _INTEL
        found.append(Processor(features, features, vendor, signature))
    return tuple(found)


def processor_with(features: frozenset[str]) -> Processor:
    """A CPU with these features, and the make and model of the real one that is most like it."""
    nearest = min(real_processors(), key=lambda each: len(each.features ^ features))
    return replace(nearest, features=features, reported=features)


class Processors:
    """The real CPUs, and as many `others` as there are lanes left for."""

    def __init__(self, others: Sequence[Processor] = ()) -> None:
        real = real_processors()
        listed = list(dict.fromkeys([*real, *others]))[:LANES]
        self.by_lane = dict(zip(LANE, listed + [real[0]] * (LANES - len(listed)), strict=True))
        self.oldest, self.newest = LANE[0], LANE[len(real) - 1]
        self.real: Lanes = sum(LANE[: len(real)])
        self.lacking = cache(self._lacking)
        self.cpuid = cache(self._cpuid)
        self.enabled_state = per_lane(each.enabled_state for each in self.by_lane.values())

    def among(self, lanes: Lanes) -> list[Processor]:
        return [processor for lane, processor in self.by_lane.items() if lane & lanes]

    def having(self, features: Iterable[str]) -> Lanes:
        return ALL ^ reduce(or_, map(self.lacking, features), 0)

    def _lacking(self, feature: str) -> Lanes:
        return sum(lane for lane, each in self.by_lane.items() if feature not in each.features)

    def _cpuid(self, register: int, subleaf: int | None, leaf: int) -> Value:
        if subleaf is None and leaf in _WITH_SUBLEAVES:
            return UNKNOWN_ANSWER
        answers = (each.cpuid(leaf, subleaf or 0) for each in self.by_lane.values())
        return per_lane(each[register] if each else None for each in answers)


@cache
def processors_for(cpus: tuple[frozenset[str], ...] = ()) -> Processors:
    return Processors([processor_with(each) for each in cpus])
