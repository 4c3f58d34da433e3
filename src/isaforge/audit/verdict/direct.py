"""Chains of calls in which no function has a choice.

A check can be out of sight, its answer kept in an object or passed as an argument. But whatever
acts on it must have another way to do the work. Where every other way is a quick return, as after
an error, nothing is being dispatched.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from isaforge.audit.verdict.exposure import Exposure
from isaforge.audit.verdict.names import stem_before_cpu
from isaforge.binary.flow import Step
from isaforge.binary.forms import BIT, LEGACY_SSE, Edge, Role
from isaforge.isa.features import prerequisites

_QUICK_RETURN = 40
"""Instructions."""
_BYTES_A_FEATURE = 60_000
_LONGEST_CHAIN = 8
_FEW_KERNELS = 200


class DirectCalls:
    def __init__(self, exposure: Exposure) -> None:
        self._exposure, self._program = exposure, exposure.program
        self._graph = self._program.graph
        self._budget = 0

    def find(self, feature: str, functions: Iterable[int]) -> list[int] | None:
        """A chain from one of the binary's ways in, down to one of `functions`."""
        self._budget = _BYTES_A_FEATURE
        seen: set[int] = set()
        for function in sorted(functions, key=self._graph.size):
            if self._may_be_called(function) and self._afford(function):
                chain = self._uses(function, feature) and self._climb([function], seen)
                if chain:
                    return chain
        return None

    def _may_be_called(self, function: int) -> bool:
        if function in self._ways_in:
            return True
        return any(
            map(self._exposure.in_use.__contains__, self._program.users(function, Edge.CALL))
        )

    def _uses(self, function: int, feature: str) -> bool:
        steps = self._program.steps_using(function, feature)
        traits = self._program.traits[function]
        # With no SSE in the old encoding, no path through it can be meant for a CPU without AVX.
        needs_avx = "avx" in {feature, *prerequisites(feature)} or traits & BIT["avx"]
        if needs_avx and not traits & LEGACY_SSE and function not in self._exposure.checks.guards:
            return bool(steps)
        return self._has_no_choice(function, steps)

    def _climb(self, chain: list[int], seen: set[int]) -> list[int] | None:
        callee = chain[0]
        if callee in self._ways_in:
            return chain
        if callee in seen or len(chain) == _LONGEST_CHAIN:
            return None
        seen.add(callee)
        callers = self._program.users(callee, Edge.CALL) - self._exposure.accepted
        for caller in sorted(self._exposure.in_use.among(callers)):
            if self._afford(caller):
                steps = self._program.calls_in(caller).get(callee, [])
                sure = self._has_no_choice(caller, steps, strictly=self._is_named_for_cpu(callee))
                found = sure and self._climb([caller, *chain], seen)
                if found:
                    return found
        return None

    def _has_no_choice(self, function: int, steps: list[Step], strictly: bool = False) -> bool:
        if not steps:
            return False
        bypass = self._program.flow(function).bypass(steps)
        if bypass is None:
            return True
        governed = self._exposure.checks.governed(function)
        if (
            strictly
            or len(bypass) > _QUICK_RETURN
            or governed.intersection(s.address for s in steps)
        ):
            return False
        return not any(self._does_work(step, function, bypass) for step in bypass)

    def _does_work(self, step: Step, function: int, bypass: list[Step]) -> bool:
        """Whether a step loops, or calls anything but another library."""
        if step.role not in (Role.CALLS, Role.JUMPS, Role.BRANCHES):
            return False
        node = None if step.target is None else self._graph.node_at(step.target)
        if node == function:
            loops = step.role == Role.BRANCHES and step.address in self._program.flow(node).after(
                [step]
            )
            return loops
        if node is None:
            return True
        return (
            self._graph.address(self._program.through_stubs(node))
            not in self._program.image.imports
        )

    def _is_named_for_cpu(self, function: int) -> bool:
        name = self._program.image.exports.get(self._graph.starts[function], "")
        return stem_before_cpu(name) is not None

    def _afford(self, function: int) -> bool:
        self._budget -= self._graph.size(function)
        return self._budget >= 0

    @cached_property
    def _ways_in(self) -> set[int]:
        """Entries, the functions that Python calls, and the exports of a library of few kernels."""
        exposure, program = self._exposure, self._program
        found = {*exposure.loaders, *exposure.starts}
        if program.entries("module"):
            for cell in program.imported(lambda name: name.startswith(("Py", "_Py"))):
                found.update(exposure.in_use.among(program.users(cell, Edge.CALL, Edge.READ)))
        elif len(program.featured) <= _FEW_KERNELS:
            found.update(exposure.interface)
        return found
