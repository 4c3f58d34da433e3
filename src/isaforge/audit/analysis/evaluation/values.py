"""A 64-bit number for each of several CPUs, of which only some bits may be known.

Each CPU has a *lane* in one long integer, so that one operation of Python's serves them all. A set
of lanes is an integer too, with the lowest bit of each lane set.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

LANES = 18
WORD = 2**64 - 1
_STRIDE = 66

Lanes = int
LANE = tuple(1 << _STRIDE * index for index in range(LANES))
ALL: Lanes = sum(LANE)
_FULL = ALL * WORD
_CARRY = ALL << 64


class Value(NamedTuple):
    bits: int
    """Zero where unknown."""
    unknown: int
    taint: int
    """The bits of the word that depend on the CPU. The others are alike in every lane."""

    def number(self, lanes: Lanes) -> int | None:
        """The number that all of these lanes are known to hold."""
        if not self.taint:
            return None if self.unknown else self.bits & WORD
        first = self.bits >> (lanes & -lanes).bit_length() - 1 & WORD
        inside = lanes * WORD
        return first if not self.unknown & inside and self.bits & inside == first * lanes else None

    def cases(self, lanes: Lanes) -> dict[int | None, Lanes]:
        """For each number, the lanes that hold it. None stands for a number that is not known."""
        if not self.taint:
            return {self.number(lanes): lanes}
        found: dict[int | None, Lanes] = {}
        for index, lane in enumerate(LANE):
            if lanes & lane:
                shift = _STRIDE * index
                number = None if self.unknown >> shift & WORD else self.bits >> shift & WORD
                found[number] = found.get(number, 0) | lane
        return found


UNKNOWN = Value(0, _FULL, 0)
UNKNOWN_ANSWER = Value(0, _FULL, WORD)
"""Something about the CPU that could not be worked out."""
ZERO = Value(0, 0, 0)


def constant(number: int) -> Value:
    return Value((number & WORD) * ALL, 0, 0)


def per_lane(numbers: Iterable[int | None]) -> Value:
    """An answer about the CPU, from the number in each lane."""
    pairs = list(zip(numbers, LANE, strict=True))
    bits = sum((number & WORD) * lane for number, lane in pairs if number is not None)
    return Value(bits, sum(WORD * lane for number, lane in pairs if number is None), WORD)


def unknown_from(*sources: Value) -> Value:
    return UNKNOWN_ANSWER if any(each.taint for each in sources) else UNKNOWN


def masked(value: Value, mask: int) -> Value:
    spread = mask * ALL
    return Value(value.bits & spread, value.unknown & spread, value.taint & mask)


def inserted(whole: Value, part: Value, mask: int) -> Value:
    """`whole`, with the bits of `mask` taken from `part`."""
    spread = mask * ALL
    return Value(
        whole.bits & ~spread | part.bits & spread,
        whole.unknown & ~spread | part.unknown & spread,
        whole.taint & ~mask | part.taint & mask,
    )


def inverted(value: Value) -> Value:
    return Value(_FULL ^ (value.bits | value.unknown), value.unknown, value.taint)


def both(a: Value, b: Value) -> Value:
    may_a, may_b = a.bits | a.unknown, b.bits | b.unknown
    bits = a.bits & b.bits
    taint = (a.taint | b.taint) & (may_a & WORD | a.taint) & (may_b & WORD | b.taint)
    return Value(bits, may_a & may_b ^ bits, taint)


def either(a: Value, b: Value) -> Value:
    bits = a.bits | b.bits
    return Value(bits, (a.unknown | b.unknown) & ~bits, a.taint | b.taint)


def differing(a: Value, b: Value) -> Value:
    unknown = a.unknown | b.unknown
    return Value((a.bits ^ b.bits) & ~unknown, unknown, a.taint | b.taint)


def added(a: Value, b: Value, carry: int = 0) -> Value:
    """A bit of the sum is known if the least and the greatest possible sums agree on it."""
    least = a.bits + b.bits + carry * ALL
    unknown = ((least + a.unknown + b.unknown) ^ least | a.unknown | b.unknown) & _FULL
    taint = a.taint | b.taint
    return Value(least & _FULL & ~unknown, unknown, (taint | -taint) & WORD)


def subtracted(a: Value, b: Value) -> Value:
    return added(a, inverted(b), 1)


def shifted_left(value: Value, count: int) -> Value:
    bits, unknown, taint = masked(value, WORD >> count)
    return Value(bits << count, unknown << count, taint << count)


def shifted_right(value: Value, count: int) -> Value:
    bits, unknown, taint = masked(value, WORD >> count << count)
    return Value(bits >> count, unknown >> count, taint >> count)


def sign_extended(value: Value, width: int) -> Value:
    sign, above = masked(shifted_right(value, width - 1), 1), WORD >> width << width
    return inserted(value, Value(*(part * above for part in sign)), above)


def for_each_case(value: Value, lanes: Lanes, result: Callable[[int], Value]) -> Value:
    """Apply a function of a known number, lane by lane."""
    if not value.taint:
        return UNKNOWN if value.unknown else result(value.bits & WORD)
    bits, unknown = 0, (ALL ^ lanes) * WORD
    for number, inside in value.cases(lanes).items():
        part = UNKNOWN if number is None else result(number)
        bits |= part.bits & inside * WORD
        unknown |= part.unknown & inside * WORD
    return Value(bits, unknown, WORD)


def merged(a: Value, in_a: Lanes, b: Value, in_b: Lanes, *, by_answer: bool) -> Value:
    """What is known where two paths meet, each taken by some lanes.

    `by_answer` says that the CPU had a part in which path was taken.
    """
    if a == b:
        return a
    change = a.bits ^ b.bits | a.unknown ^ b.unknown
    unknown = a.unknown | b.unknown | change
    bits, taint = a.bits & ~unknown, a.taint | b.taint
    if by_answer:
        taint |= change & WORD
        for side, alone in ((a, (in_a & ~in_b) * WORD), (b, (in_b & ~in_a) * WORD)):
            bits = bits & ~alone | side.bits & alone
            unknown = unknown & ~alone | side.unknown & alone
    return Value(bits, unknown, taint)


def widened(old: Value, new: Value, lanes: Lanes) -> Value:
    """Give up on what a loop keeps changing in these lanes, so that the loop's evaluation ends."""
    changed = _nonzero(old.unknown ^ new.unknown) & lanes
    if not changed:
        return new
    if not new.taint:
        return UNKNOWN
    return Value(new.bits & ~(changed * WORD), new.unknown | changed * WORD, WORD)


class Condition(NamedTuple):
    """The lanes in which something may hold, and those in which it may fail."""

    holds: Lanes
    fails: Lanes
    is_answer: bool

    def negated(self) -> Condition:
        return Condition(self.fails, self.holds, self.is_answer)

    def as_bit(self) -> Value:
        return Value(ALL ^ self.fails, self.holds & self.fails, int(self.is_answer))


def is_zero(value: Value) -> Condition:
    holds = ALL ^ _nonzero(value.bits)
    return Condition(holds, _nonzero(value.bits | value.unknown), bool(value.taint))


def is_below(a: Value, b: Value) -> Condition:
    """Whether `a < b`, without sign."""
    holds = ALL ^ _at_least(a.bits, b.bits | b.unknown)
    return Condition(holds, _at_least(a.bits | a.unknown, b.bits), bool(a.taint | b.taint))


def _nonzero(words: int) -> Lanes:
    return (words + _FULL) >> 64 & ALL


def _at_least(a: int, b: int) -> Lanes:
    return ((a | _CARRY) - b) >> 64 & ALL
