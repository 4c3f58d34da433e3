"""The rules that make a feature required. docs/how-the-audit-decides.md explains each."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from isaforge.audit.verdict.census import RUNS, Census
from isaforge.audit.verdict.direct import DirectCalls
from isaforge.audit.verdict.exposure import Exposure
from isaforge.audit.verdict.names import names_a_cpu
from isaforge.binary.flow import Step
from isaforge.isa.features import level_covering, level_of, ordered, prerequisites

# The features by which a compiler's baseline shows. Nobody assumes BMI2, say, without AVX.
_BASELINES = ("sse3", "sse4_1", "sse4_2", "popcnt", "avx", "avx2", "avx512f", "avx512vl")
_RUNS_WHEN_BLIND = {"sse3": 24, "sse4_1": 24, "popcnt": 24, "avx2": 40}
_CANDIDATES = 24


@dataclass(frozen=True)
class Finding:
    feature: str
    reason: str
    function: int
    step: Step
    path: tuple[int, ...] = ()
    certain: bool = False


class Rules:
    def __init__(self, exposure: Exposure) -> None:
        self._exposure, self._program = exposure, exposure.program
        self._census, self._direct = Census(exposure), DirectCalls(exposure)
        self._required: dict[str, Finding] = {}

    def apply(self) -> list[Finding]:
        """One finding for each required feature, by the strongest rule that holds."""
        rules = [self._never_checked]
        if self._exposure.checks:
            rules = [self._pervasive, self._called_directly, self._companion]
        for rule in (self._run_on_loading, *rules, self._prerequisite):
            for feature in ordered(self._program.features - self._required.keys()):
                if finding := rule(feature):
                    self._required[feature] = finding
        if self._f16c_is_incidental():
            del self._required["f16c"]
        return [self._required[feature] for feature in ordered(self._required)]

    def _f16c_is_incidental(self) -> bool:
        """In a build for AVX alone, a little F16C runs only if the data is of half precision."""
        finding = self._required.get("f16c")
        if not finding or finding.certain or "avx2" in self._required:
            return False
        return 20 * len(self._census.users("f16c")) < len(self._census.users("avx"))

    def _run_on_loading(self, feature: str) -> Finding | None:
        if level_of(feature) is None and self._exposure.checks:
            return None  # it may hang on a setting, as lock elision does: see `_called_directly`
        region = self._exposure.on_loading
        functions = region.among(self._census.users(feature))
        return self._witness(feature, functions, "it runs while loading, before any CPU check")

    def _never_checked(self, feature: str) -> Finding | None:
        functions = self._census.users(feature)
        reachable = self._exposure.in_use.among(functions)
        # Only in a library is every address that is taken in plain sight.
        if reachable or self._program.image.kind == "library" or self._exposure.accepted:
            functions = reachable
        return self._witness(feature, functions, "nothing in the file checks the CPU")

    def _pervasive(self, feature: str) -> Finding | None:
        if feature not in _BASELINES or (feature in _BASELINES[5:] and "avx" not in self._required):
            return None
        tally = self._census.exposed(feature)
        count = len(tally.functions)
        if (count >= 8 and tally.share >= 0.05 and tally.runs >= 4) or (
            count >= 30 and tally.runs >= 12
        ):
            reason = f"{count:,} ordinary functions use it, with no CPU check on the way to them"
            return self._witness(feature, tally.functions, reason)
        tally = self._census.anywhere(feature)
        count = len(tally.functions)
        no_fallback = feature == "avx" and count >= 10 and self._program.is_all_avx
        runs = _RUNS_WHEN_BLIND.get(feature) if self._census.is_blind else None
        if no_fallback or tally.runs >= (runs or RUNS - 6):
            reason = f"{count:,} ordinary functions use it, all through the file"
            return self._witness(feature, tally.functions, reason)
        return None

    def _called_directly(self, feature: str) -> Finding | None:
        of_a_level = level_of(feature) is not None
        users = self._census.users(feature, only_levels=of_a_level)
        if not of_a_level:  # it may serve a special call, as for AES, that callers check for
            users = self._exposure.on_loading.among(users) + self._exposure.on_starting.among(users)
        chain = self._direct.find(feature, users)
        if not chain:
            return None
        step = self._program.steps_using(chain[-1], feature)[0]
        certain = chain[0] in (*self._exposure.loaders, *self._exposure.starts)
        reason = "it is reached by calls that have no alternative"
        return Finding(feature, reason, chain[-1], step, tuple(chain), certain)

    def _companion(self, feature: str) -> Finding | None:
        """Once a baseline is known, its rarer features need less to show them."""
        reached = level_covering(self._required)
        if "avx" not in self._required:
            reached = min(reached, 2) if self._required.keys() - {"sse3", "cx16"} else 1
        level = level_of(feature)
        if reached == 1 or (level or 0) > reached:
            return None
        tally = self._census.exposed(feature)
        if self._census.is_blind and self._census.anywhere(feature).runs >= RUNS // 4:
            tally = self._census.anywhere(feature)
        functions = self._unnamed(tally.functions)
        if (level is None or level == reached) and (tally.runs < 3 or len(functions) < 5):
            return None
        return self._witness(feature, functions, "ordinary code uses it, with no CPU check before")

    def _unnamed(self, functions: list[int]) -> list[int]:
        """Leave out those like `decode_bmi2`, whose names say that they are chosen."""
        names = self._program.names(functions[:500]) if functions else {}
        return [each for each in functions if not names_a_cpu(names.get(each, ""))]

    def _prerequisite(self, feature: str) -> Finding | None:
        if not any(feature in prerequisites(each) for each in self._required):
            return None
        users = self._census.users(feature)
        functions = self._exposure.in_use.among(users) or users
        reason = "every CPU with the other required features has it"
        return self._witness(feature, functions, reason)

    def _witness(self, feature: str, functions: Iterable[int], reason: str) -> Finding | None:
        """The clearest example among `functions`: near an entry, and before any check in it."""
        functions = list(functions)
        for region in (self._exposure.on_loading, self._exposure.on_starting):
            paths = sorted(map(region.path_to, region.among(functions)[:2000]), key=len)
            for path in paths[:_CANDIDATES]:
                if step := self._unguarded_step(path[-1], feature):
                    return Finding(feature, reason, path[-1], step, tuple(path), certain=True)
        guards = self._exposure.checks.guards
        for function in [each for each in functions if each not in guards][:_CANDIDATES]:
            if step := self._unguarded_step(function, feature):
                return Finding(feature, reason, function, step)
        return None

    def _unguarded_step(self, function: int, feature: str) -> Step | None:
        governed = self._exposure.checks.governed(function)
        steps = self._program.steps_using(function, feature)
        return next((step for step in steps if step.address not in governed), None)
