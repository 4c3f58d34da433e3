"""Which guards are worth evaluating, and which of a guard's instructions its check covers."""

from __future__ import annotations

from functools import cached_property

from isaforge.audit.analysis.evaluation.evaluator import Evaluation, Evaluator
from isaforge.audit.analysis.program import USES
from isaforge.binary.decoding.forms import bits_of
from isaforge.isa.features import CONDA_FLOOR

_NEAR = 4
"""Functions on the way from a guard to a kernel, both included."""


class Guards:
    """Guards are evaluated only if they have one of the `wanted` features near."""

    def __init__(self, evaluator: Evaluator, wanted: frozenset[str]) -> None:
        self.evaluator, self._wanted = evaluator, wanted
        self.checks, self._program = evaluator.checks, evaluator.program
        self._governed: dict[int, set[int]] = {}

    @cached_property
    def evaluations(self) -> dict[int, Evaluation]:
        found = {guard: self.evaluator.evaluate(guard) for guard in self._near_kernels}
        return {guard: evaluation for guard, evaluation in found.items() if evaluation}

    def governed(self, function: int) -> set[int]:
        """The addresses of the instructions that a function's check may keep a CPU from.

        For a guard that was not evaluated, that is all that can run after the check.
        """
        if function not in self.checks.guards:
            return set()
        if function not in self._governed:
            evaluation = self.evaluations.get(function)
            independent = evaluation.independent if evaluation else set()
            self._governed[function] = self.checks.after_checking(function) - independent
        return self._governed[function]

    @cached_property
    def _near_kernels(self) -> list[int]:
        """The nearest and shortest first."""
        program, graph = self._program, self._program.graph
        wanted = self._wanted & program.features
        if len(program.featured) > len(self.checks.guards) * 4 and wanted - CONDA_FLOOR:
            wanted -= CONDA_FLOOR  # conda-forge's compilers put these everywhere
        if not wanted or not self.checks:
            return []
        leading = graph.walk(program.having(bits_of(wanted)), USES, backwards=True)
        distance = {
            guard: sum(not program.is_stub(each) for each in leading.path_to(guard))
            for guard in leading.among(self.checks.guards)
        }
        near = [guard for guard in distance if distance[guard] <= _NEAR]
        return sorted(near, key=lambda guard: (max(distance[guard], 2), graph.size(guard), guard))
