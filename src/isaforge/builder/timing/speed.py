"""One build's speed against another's, from runs that were made in turns.

Each round gives a ratio, in which a machine's slow drift cancels out. The spread is the sign test's
confidence interval for their median, which assumes nothing about the shape of the noise.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

MIN_ROUNDS = 7
"""With fewer, even the whole range of the ratios is too weak an interval."""

_RISK = 0.02
"""The chance that the true median lies outside the spread."""
_MARGIN = 1.03
"""Where code and data happen to lie in memory makes this much difference, at any level."""


@dataclass(frozen=True)
class Speed:
    """How many times as fast a build is as another."""

    ratio: float
    low: float
    high: float
    rounds: int

    @classmethod
    def of(cls, seconds: Sequence[float], against: Sequence[float]) -> Speed:
        ratios = sorted(theirs / own for own, theirs in zip(seconds, against, strict=True))
        outside = _outside(len(ratios))
        return cls(statistics.median(ratios), ratios[outside], ratios[-1 - outside], len(ratios))

    @property
    def verdict(self) -> Literal["faster", "slower", "same"]:
        """`same`: any difference is within the noise."""
        if self.low > 1 and self.ratio > _MARGIN:
            return "faster"
        return "slower" if self.high < 1 and self.ratio < 1 / _MARGIN else "same"

    @property
    def is_settled(self) -> bool:
        """More rounds would hardly change the verdict."""
        is_narrow = self.low >= 1 / _MARGIN and self.high <= _MARGIN
        return is_narrow or self.low > _MARGIN or self.high < 1 / _MARGIN


def _outside(count: int) -> int:
    """How many of the lowest ratios, and of the highest, the interval may leave out."""
    outside = 0
    while 2 * sum(math.comb(count, n) for n in range(outside + 2)) / 2**count <= _RISK:
        outside += 1
    return outside
