"""Which guards are worth evaluating, and which of a guard's instructions its check covers."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from itertools import filterfalse

from isaforge.audit.analysis.evaluation.evaluator import Evaluation, Evaluator
from isaforge.audit.analysis.program import USES
from isaforge.binary.decoding.forms import Edge, bits_of
from isaforge.isa.features import CONDA_FLOOR, level_of

_NEAR, _NEXT_TO = 4, 2
"""The most functions from a guard to a kernel, inclusive: for a level's features, and others."""
_FEW_GUARDS = 20


class Guards:
    """Guards are evaluated only if they have one of the `wanted` features near."""

    def __init__(self, evaluator: Evaluator, wanted: frozenset[str]) -> None:
        self.evaluator, self.checks = evaluator, evaluator.checks
        self._program = evaluator.program
        self._wanted = wanted & self._program.features
        if len(self.checks.guards) > _FEW_GUARDS:
            self._wanted -= CONDA_FLOOR  # conda-forge's compilers put these everywhere
        self._governed: dict[int, set[int]] = {}

    @cached_property
    def evaluations(self) -> dict[int, Evaluation]:
        found = {guard: self.evaluator.evaluate(guard) for guard in self._near_kernels}
        return {guard: evaluation for guard, evaluation in found.items() if evaluation}

    @property
    def notes(self) -> tuple[str, ...]:
        total = len(self._near_kernels)
        if not (left := total - len(self.evaluations)):
            return ()
        return (
            f"{left} of {total} CPU checks near kernels were not evaluated, and count as right",
        )

    def governed(self, function: int) -> set[int]:
        """The addresses of the instructions that a function's check may keep a CPU from.

        For a guard that was not evaluated, that is all that can run after the check.
        """
        if function not in self.checks.guards:
            return set()
        if function not in self._governed:
            after, evaluation = self.checks.after_checking(function), self.evaluations.get(function)
            if after is None:
                after = set(self._program.flow(function).steps)
            elif evaluation:
                after -= evaluation.independent
            self._governed[function] = after
        return self._governed[function]

    def worth_reading(self, kinds: Iterable[Edge], stops: Iterable[int]) -> set[int]:
        """The guards that lead to a wanted feature by such edges; or all, if they are few."""
        program, guards = self._program, self.checks.guards
        if len(guards) <= _FEW_GUARDS:
            return set(guards)
        users = program.having(bits_of(self._wanted))
        return set(program.graph.walk(users, kinds, stops, backwards=True).among(guards))

    @cached_property
    def _near_kernels(self) -> list[int]:
        """The nearest and shortest first."""
        graph, wanted = self._program.graph, self._wanted
        if not wanted or not self.checks:
            return []
        distance = self._distances(frozenset(filter(level_of, wanted)), _NEAR)
        distance |= self._distances(frozenset(filterfalse(level_of, wanted)), _NEXT_TO)
        return sorted(
            distance, key=lambda each: (max(distance[each], _NEXT_TO), graph.size(each), each)
        )

    def _distances(self, features: frozenset[str], most: int) -> dict[int, int]:
        program = self._program
        leading = program.graph.walk(program.having(bits_of(features)), USES, backwards=True)
        paths = {guard: leading.path_to(guard) for guard in leading.among(self.checks.guards)}
        counts = {guard: sum(not program.is_stub(each) for each in paths[guard]) for guard in paths}
        return {guard: count for guard, count in counts.items() if count <= most}
