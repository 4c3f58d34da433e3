"""How far a feature has spread into a binary's ordinary code.

What a compiler was told to assume turns up everywhere, in functions that mostly call others.
Dispatched kernels are mostly leaves, and lie together.
"""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import compress

from isaforge.audit.analysis import thresholds
from isaforge.audit.analysis.exposure import Exposure
from isaforge.binary.decoding.forms import BIT, LEGACY_SSE, bits_of
from isaforge.isa.features import FEATURES, level_of, prerequisites

_RUNS = 64
"""The ordinary functions are cut into this many equal runs, in order of address."""

_OF_NO_LEVEL = bits_of(feature for feature in FEATURES if level_of(feature) is None)


@dataclass(frozen=True)
class Share:
    """The ordinary functions that use a feature, among some that use any vector instruction."""

    functions: list[int]
    share: float
    runs: int
    """How many of the `_RUNS` hold one of them."""

    def meets(self, least: thresholds.Spread) -> bool:
        enough = len(self.functions) >= least.functions
        return enough and self.share >= least.share and self.runs >= least.runs


class Prevalence:
    def __init__(self, exposure: Exposure) -> None:
        self._exposure, self._program = exposure, exposure.program

    def users(self, feature: str, *, only_levels: bool = False) -> list[int]:
        return self._select(BIT[feature], _OF_NO_LEVEL if only_levels else 0)

    def witnesses(self, feature: str) -> list[int]:
        """Its users, but for those that a newer feature marks as meant for a newer CPU."""
        return self._select(BIT[feature], _newer_than(feature))

    def exposed(self, feature: str) -> Share:
        """Among the functions that can be reached with no check."""
        functions = self._exposure.in_use.among(self._ordinary_witnesses(feature))
        if feature == "avx" and functions:
            functions = self._exposure.called_from_baseline.among(functions)
        return self._tally(functions, self._exposed_vector_functions)

    def anywhere(self, feature: str) -> Share:
        return self._tally(self._ordinary_witnesses(feature), len(self._vector_functions))

    @property
    def is_blind(self) -> bool:
        """Whether a check in a module's entry hides most of the code, as if all were dispatched."""
        is_module = bool(self._program.entries("module"))
        return is_module and 4 * self._exposed_vector_functions < len(self._vector_functions)

    def _select(self, wanted: int, unwanted: int) -> list[int]:
        functions, accepted = self._program.having(wanted, unwanted), self._exposure.accepted
        return [each for each in functions if each not in accepted] if accepted else functions

    def _ordinary_witnesses(self, feature: str) -> list[int]:
        guards, ordinary = self._exposure.checks.guards, self.is_ordinary
        return [each for each in self.witnesses(feature) if ordinary[each] and each not in guards]

    def _tally(self, functions: list[int], among: int) -> Share:
        ordinary = self._ordinary
        runs = {bisect_left(ordinary, each) * _RUNS // len(ordinary) for each in functions}
        return Share(functions, len(functions) / max(among, 1), len(runs))

    @cached_property
    def is_ordinary(self) -> bytes:
        """For each function, whether it calls enough others."""
        counts: bytes = self._program.graph.callee_counts
        return counts.translate(bytes(count >= thresholds.ORDINARY_CALLEES for count in range(256)))

    @cached_property
    def _ordinary(self) -> list[int]:
        return list(compress(range(len(self.is_ordinary)), self.is_ordinary))

    @cached_property
    def _vector_functions(self) -> list[int]:
        traits, bits = self._program.traits, LEGACY_SSE | bits_of(FEATURES)
        return [each for each in self._ordinary if traits[each] & bits]

    @cached_property
    def _exposed_vector_functions(self) -> int:
        return len(self._exposure.in_use.among(self._vector_functions))


@cache
def _newer_than(feature: str) -> int:
    """The features that show a function to be for a newer CPU than `feature` alone would."""
    level = level_of(feature)

    def is_newer(other: str) -> bool:
        other_level = level_of(other)
        if feature.startswith("avx512") and other_level == 4:
            return False  # AVX-512's parts come together
        if other_level is None and level is not None:
            return True
        return feature in prerequisites(other) or (other_level or 0) > (level or 3)

    return bits_of(filter(is_newer, set(FEATURES) - {feature}))
