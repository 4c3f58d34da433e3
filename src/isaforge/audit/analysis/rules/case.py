"""What the rules have to go on, and what they find."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from isaforge.audit.analysis.exposure import Exposure
from isaforge.audit.analysis.names import names_a_cpu
from isaforge.audit.analysis.rules.choices import Choices
from isaforge.audit.analysis.rules.direct_calls import DirectCalls
from isaforge.audit.analysis.rules.misdirection import Misdirections
from isaforge.audit.analysis.rules.prevalence import Prevalence
from isaforge.binary.flow import Step
from isaforge.isa.features import CONDA_FLOOR, level_covering

# Bounds on the search for the clearest example.
_CANDIDATES = 24
_MOST_NAMES = 500
_MOST_PATHS = 2000


@dataclass(frozen=True)
class Witness:
    """`step` of `function` uses a feature, and `path` leads there from a way in or a guard."""

    function: int
    step: Step
    path: tuple[int, ...] = ()
    detail: str = ""
    """Fills the gap in the rule's reason."""


class Case:
    def __init__(self, exposure: Exposure) -> None:
        self.exposure, self.program, self.checks = exposure, exposure.program, exposure.checks
        self.prevalence, self.direct = Prevalence(exposure), DirectCalls(exposure)
        self.choices = Choices(exposure)
        self.required: set[str] = set()
        """By the rules that have been applied so far."""

    @cached_property
    def misdirections(self) -> Misdirections:
        return Misdirections(self.exposure, self.direct)

    @property
    def assumed_level(self) -> int:
        """The level that the compiler was probably told of, going by what is required so far."""
        level = level_covering(self.required - CONDA_FLOOR)
        return level if "avx" in self.required else min(level, 2)

    def unnamed(self, functions: list[int]) -> list[int]:
        """Leave out those like `decode_bmi2`, whose names say that they are chosen."""
        names = self.program.names(functions[:_MOST_NAMES]) if functions else {}
        return [each for each in functions if not names_a_cpu(names.get(each, ""))]

    def witness(self, feature: str, functions: Iterable[int], detail: str = "") -> Witness | None:
        """The clearest example among `functions`: near an entry, and under no check in it."""
        functions = list(functions)
        for area in (self.exposure.on_loading, self.exposure.on_starting) if functions else ():
            paths = sorted(map(area.path_to, area.among(functions)[:_MOST_PATHS]), key=len)
            for path in paths[:_CANDIDATES]:
                if steps := self.exposure.unguarded_steps(path[-1], feature):
                    return Witness(path[-1], steps[0], tuple(path), detail)
        guards = self.checks.guards
        for function in [each for each in functions if each not in guards][:_CANDIDATES]:
            if steps := self.exposure.unguarded_steps(function, feature):
                return Witness(function, steps[0], (), detail)
        return None
