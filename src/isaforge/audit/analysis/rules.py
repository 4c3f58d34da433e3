"""The rules that make a feature required. docs/how-the-audit-decides.md explains each."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import filterfalse, islice

from isaforge.audit.analysis.choices import Choices
from isaforge.audit.analysis.direct_calls import DirectCalls
from isaforge.audit.analysis.exposure import Exposure
from isaforge.audit.analysis.names import names_a_cpu
from isaforge.audit.analysis.prevalence import Prevalence, Threshold
from isaforge.binary.decoding.forms import Edge
from isaforge.binary.flow import Step
from isaforge.isa.features import CONDA_FLOOR, level_covering, level_of, ordered, prerequisites

# The features by which a compiler's baseline shows. Nobody assumes BMI2, say, without AVX.
_BASELINES = ("sse3", "sse4_1", "sse4_2", "popcnt", "avx")
_BASELINES_BEYOND_AVX = ("avx2", "avx512f", "avx512vl")

# These lie in the gaps between what published wheels show: `make bench-corpus` checks a change.
_DENSE = Threshold(functions=8, share=0.05, runs=4)
_WIDESPREAD = Threshold(functions=30, runs=12)
_EVERYWHERE = Threshold(runs=58)
_EVERYWHERE_WHEN_BLIND = {
    **dict.fromkeys(["sse3", "sse4_1", "popcnt"], Threshold(runs=24)),
    "avx2": Threshold(runs=40),
}
_WITHOUT_FALLBACK = Threshold(functions=10)
_COMPANION = Threshold(functions=5, runs=3)
_COMPANION_WHEN_BLIND = Threshold(runs=16)
_AVX_FUNCTIONS_TO_ONE_OF_F16C = 20

# Bounds on the search for an example.
_CANDIDATES = 24
_MOST_NAMES = 500
_MOST_PATHS = 2000


@dataclass(frozen=True)
class Requirement:
    """Why a feature is required: `step` of `function` uses it, and `path` leads there."""

    feature: str
    reason: str
    function: int
    step: Step
    path: tuple[int, ...] = ()
    certain: bool = False
    half_precision: bool = False
    """Only half-precision work meets it, so it is warned of and not required."""


class Rules:
    def __init__(self, exposure: Exposure) -> None:
        self._exposure, self._program = exposure, exposure.program
        self._prevalence, self._direct = Prevalence(exposure), DirectCalls(exposure)
        self._choices = Choices(exposure)
        self._required: dict[str, Requirement] = {}

    def apply(self) -> list[Requirement]:
        """One finding for each required feature, by the strongest rule that holds."""
        rules = [self._never_checked]
        if self._exposure.checks:
            rules = [
                self._pervasive,
                self._called_directly,
                self._widely_called,
                self._oldest_choice,
                self._unrelated,
                self._companion,
            ]
        for rule in (self._run_on_loading, *rules, self._prerequisite):
            for feature in ordered(self._program.features - self._required.keys()):
                if finding := rule(feature):
                    self._required[feature] = finding
        findings = (self._required[feature] for feature in ordered(self._required))
        return [
            replace(each, half_precision=self._is_for_half_precision(each)) for each in findings
        ]

    def _is_for_half_precision(self, finding: Requirement) -> bool:
        """In a build for AVX alone, a little F16C runs only if the data is of half precision."""
        if finding.feature != "f16c" or finding.certain or "avx2" in self._required:
            return False
        users = self._prevalence.users
        return _AVX_FUNCTIONS_TO_ONE_OF_F16C * len(users("f16c")) < len(users("avx"))

    def _run_on_loading(self, feature: str) -> Requirement | None:
        if level_of(feature) is None and self._exposure.checks:
            return None  # it may hang on a setting, as lock elision does: see `_called_directly`
        area = self._exposure.on_loading
        functions = area.among(self._prevalence.users(feature))
        return self._witness(feature, functions, "it runs while loading, before any CPU check")

    def _never_checked(self, feature: str) -> Requirement | None:
        functions = self._prevalence.users(feature)
        reachable = self._exposure.in_use.among(functions)
        # Only in a library is every address that is taken in plain sight.
        if reachable or self._program.image.kind == "library" or self._exposure.accepted:
            functions = reachable
        return self._witness(feature, functions, "nothing in the file checks the CPU")

    def _pervasive(self, feature: str) -> Requirement | None:
        if feature not in _BASELINES + (_BASELINES_BEYOND_AVX if "avx" in self._required else ()):
            return None
        tally = self._prevalence.exposed(feature)
        where = "with no CPU check on the way to them"
        is_common = tally.meets(_DENSE) or tally.meets(_WIDESPREAD)
        if not is_common or self._are_kernels(tally.functions):
            tally, where = self._prevalence.anywhere(feature), "all through the file"
            if not tally.meets(self._everywhere(feature)):
                return None
        reason = f"{len(tally.functions):,} ordinary functions use it, {where}"
        return self._witness(feature, tally.functions, reason)

    def _are_kernels(self, functions: list[int]) -> bool:
        others = islice(filterfalse(self._is_chosen_by_name, functions), _DENSE.functions)
        return len(list(others)) < _DENSE.functions

    def _is_chosen_by_name(self, function: int) -> bool:
        """Whether it is an export like `sum_sse41`, which a guard picks and only tables expose."""
        program, checks = self._program, self._exposure.checks
        if not program.is_named_for_cpu(function) or function not in checks.downstream:
            return False
        callers = self._exposure.in_use.among(program.users(function, Edge.CALL) - checks.guards)
        return all(map(program.is_named_for_cpu, callers))

    def _everywhere(self, feature: str) -> Threshold:
        if feature == "avx" and self._program.is_all_avx:
            return _WITHOUT_FALLBACK
        if self._prevalence.is_blind:
            return _EVERYWHERE_WHEN_BLIND.get(feature, _EVERYWHERE)
        return _EVERYWHERE

    def _called_directly(self, feature: str) -> Requirement | None:
        if (level_of(feature) or 4) < self._assumed_level():
            return None  # `_companion` finds it with less work
        of_a_level = level_of(feature) is not None
        users = self._prevalence.users(feature, only_levels=of_a_level)
        if not of_a_level:  # it may serve a special call, as for AES, that callers check for
            users = self._exposure.on_loading.among(users) + self._exposure.on_starting.among(users)
        chain = self._direct.find(feature, users)
        if not chain:
            return None
        step = self._program.steps_using(chain[-1], feature)[0]
        certain = chain[0] in (*self._exposure.loaders, *self._exposure.starts)
        reason = "it is reached by calls that have no alternative"
        return Requirement(feature, reason, chain[-1], step, tuple(chain), certain)

    def _widely_called(self, feature: str) -> Requirement | None:
        if (level_of(feature) or 0) <= self._assumed_level():
            return None
        users = self._prevalence.witnesses(feature)
        found = self._direct.widely_called(feature, users, self._prevalence.is_ordinary)
        functions = self._unnamed(found)
        reason = "many ordinary functions always call one that uses it"
        return self._witness(feature, functions, reason)

    def _oldest_choice(self, feature: str) -> Requirement | None:
        reason = "a CPU check chooses between kernels, and even the oldest of them needs it"
        return self._witness(feature, self._choices.oldest_using(feature), reason)

    def _unrelated(self, feature: str) -> Requirement | None:
        checks = self._exposure.checks
        if level_of(feature) is None or not self._program.has_few_kernels or checks.may_escape:
            return None
        exposed = self._exposure.in_use.among(self._prevalence.users(feature, only_levels=True))
        functions = self._unnamed([each for each in exposed if each not in checks.downstream])
        return self._witness(feature, functions, "none of the file's CPU checks leads to it")

    def _companion(self, feature: str) -> Requirement | None:
        """Once a baseline is known, its rarer features need less to show them."""
        assumed = self._assumed_level()
        level = level_of(feature) or assumed
        if assumed == 1 or level > assumed:
            return None
        reason = "ordinary code uses it, with no CPU check before"
        if level < assumed:
            exposed = self._exposure.in_use.among(self._prevalence.users(feature))
            return self._witness(feature, exposed, reason)
        tally = self._prevalence.exposed(feature)
        if self._prevalence.is_blind and self._prevalence.anywhere(feature).meets(
            _COMPANION_WHEN_BLIND
        ):
            tally = self._prevalence.anywhere(feature)
        if tally.meets(_COMPANION):
            tally = replace(tally, functions=self._unnamed(tally.functions))
        return self._witness(feature, tally.functions, reason) if tally.meets(_COMPANION) else None

    def _assumed_level(self) -> int:
        """The level that the compiler was probably told of, going by what is required so far."""
        level = level_covering(self._required.keys() - CONDA_FLOOR)
        return level if "avx" in self._required else min(level, 2)

    def _unnamed(self, functions: list[int]) -> list[int]:
        """Leave out those like `decode_bmi2`, whose names say that they are chosen."""
        names = self._program.names(functions[:_MOST_NAMES]) if functions else {}
        return [each for each in functions if not names_a_cpu(names.get(each, ""))]

    def _prerequisite(self, feature: str) -> Requirement | None:
        if not any(feature in prerequisites(each) for each in self._required):
            return None
        users = self._prevalence.users(feature)
        functions = self._exposure.in_use.among(users) or users
        reason = "every CPU with the other required features has it"
        return self._witness(feature, functions, reason)

    def _witness(self, feature: str, functions: Iterable[int], reason: str) -> Requirement | None:
        """The clearest example among `functions`: near an entry, and before any check in it."""
        functions = list(functions)
        for area in (self._exposure.on_loading, self._exposure.on_starting):
            paths = sorted(map(area.path_to, area.among(functions)[:_MOST_PATHS]), key=len)
            for path in paths[:_CANDIDATES]:
                if step := self._unguarded_step(path[-1], feature):
                    return Requirement(feature, reason, path[-1], step, tuple(path), certain=True)
        guards = self._exposure.checks.guards
        for function in [each for each in functions if each not in guards][:_CANDIDATES]:
            if step := self._unguarded_step(function, feature):
                return Requirement(feature, reason, function, step)
        return None

    def _unguarded_step(self, function: int, feature: str) -> Step | None:
        governed = self._exposure.checks.governed(function)
        steps = self._program.steps_using(function, feature)
        return next((step for step in steps if step.address not in governed), None)
