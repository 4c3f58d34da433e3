"""Chains of calls in which no function has a choice.

A check can be out of sight, its answer kept in an object or passed as an argument. But whatever
acts on it must have another way to do the work. Where every other way is a quick return, as after
an error, or needs the same feature, nothing is being dispatched.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from itertools import islice, pairwise, takewhile

from iced_x86 import Mnemonic

from isaforge.audit.analysis import thresholds
from isaforge.audit.analysis.exposure import Exposure
from isaforge.audit.analysis.program import CALLS
from isaforge.binary.decoding.forms import BIT, LEGACY_SSE, Edge, Role
from isaforge.binary.flow import Step
from isaforge.binary.graph import Reach
from isaforge.isa.features import prerequisites

_LARGEST_HOP = 20_000


class DirectCalls:
    def __init__(self, exposure: Exposure) -> None:
        self._exposure, self._program = exposure, exposure.program
        self._graph = self._program.graph
        self._budget = 0
        self.given_up: set[str] = set()
        """The features for which `find` ran out of time."""

    def find(self, feature: str, users: Iterable[int]) -> list[int] | None:
        """A chain from one of the binary's ways in, down to one of the feature's `users`."""
        program = self._program
        if not (self._exposure.has_few_kernels or program.entries("module", "start")):
            return None  # a large library's exports may be kernels, so it has no sure way in
        self._budget = thresholds.BYTES_A_SEARCH
        # For each function that is bound to need the feature, the rest of its way there.
        bound: dict[int, list[int]] = {}
        in_use = self._exposure.in_use
        for function in sorted(
            self._worth_a_look(users), key=lambda f: (f not in in_use, self._graph.size(f))
        ):
            if not self._afford(function):
                break
            if function not in bound and self._uses(function, feature):
                bound[function] = [function]
                if chain := self._climb(function, bound):
                    return chain
        if self._budget < 0:
            self.given_up.add(feature)
        return None

    def is_called_from_outside(self, guard: int) -> bool:
        """Whether direct calls lead to a guard from a way in, with no other check before it."""
        if guard not in self._called:
            return False
        return not any(
            map(self._program.is_named_for_cpu, self._functions_on(self._called.path_to(guard)))
        )

    def always_calls(self, caller: int, callee: int) -> bool:
        return self._must_call(caller, {callee: []})

    def is_sure(self, path: list[int], step: Step) -> bool:
        """Whether only an error can keep the first function of a path from a step of the last."""
        if any(self._graph.size(each) > _LARGEST_HOP for each in path):
            return False
        hops = all(self.always_calls(caller, callee) for caller, callee in pairwise(path))
        alike = self._program.flow(path[-1]).where(
            lambda each: each.traits & step.traits & ~LEGACY_SSE
        )
        return hops and self._has_no_choice(path[-1], alike)

    def _functions_on(self, path: list[int]) -> list[int]:
        return list(filter(self._graph.is_function, path))

    @cached_property
    def _called(self) -> Reach:
        exposure = self._exposure
        roots = [*self._ways_in, *self._program.resolvers]
        return self._graph.walk(roots, CALLS, exposure.stops - exposure.passed)

    def widely_called(self, feature: str, users: Iterable[int], ordinary: bytes) -> list[int]:
        """One of the `users`, if any, that many `ordinary` baseline functions are bound to call.

        A kernel has few callers, and they have a choice. This needs no chain up to a way in, which
        a virtual call or a thread would break.
        """
        program, exposure = self._program, self._exposure
        stops = exposure.stops
        self._budget = thresholds.BYTES_A_SEARCH
        for function in exposure.in_use.among(users):
            if function in stops or not (exposure.has_few_kernels or ordinary[function]):
                continue
            callers = [
                each
                for each in exposure.in_use.among(program.users(function, Edge.CALL))
                if ordinary[each]
                and program.traits[each] & LEGACY_SSE
                and not program.features_of(each)
                and each not in stops
            ]
            if len(callers) < thresholds.MANY_CALLERS:
                continue
            if not self._afford(function):
                break
            if self._uses(function, feature) and self._many_must_call(function, callers):
                return [function]
        return []

    def _many_must_call(self, function: int, callers: list[int]) -> bool:
        program = self._program
        bound = (
            each
            for each in takewhile(self._afford, sorted(callers, key=self._graph.size))
            if not program.is_named_for_cpu(each)
            and program.flow(each).must_run(program.calls_in(each).get(function, []))
        )
        return len(list(islice(bound, thresholds.MANY_CALLERS))) == thresholds.MANY_CALLERS

    def _worth_a_look(self, functions: Iterable[int]) -> list[int]:
        """In a small binary, look behind the guards too, as a fallback may need the feature."""
        is_small = len(self._program.featured) <= thresholds.FEW_KERNELS
        among = functions if is_small else self._exposure.in_use.among(functions)
        return [each for each in among if each not in self._exposure.accepted]

    def _uses(self, function: int, feature: str) -> bool:
        steps = self._program.steps_using(function, feature)
        traits = self._program.traits[function]
        # With no SSE in the old encoding, no path through it can be meant for a CPU without AVX.
        needs_avx = traits & BIT["avx"] or "avx" in prerequisites(feature)
        if (
            needs_avx
            and not traits & LEGACY_SSE
            and self._exposure.unguarded_steps(function, feature)
        ):
            return True
        return bool(steps) and self._has_no_choice(function, steps)

    def _climb(self, function: int, bound: dict[int, list[int]]) -> list[int] | None:
        queue = [function]
        for callee in queue:
            if callee in self._ways_in:
                return bound[callee]
            for caller in sorted(self._worth_a_look(self._program.users(callee, Edge.CALL))):
                if caller not in bound and self._afford(caller) and self._must_call(caller, bound):
                    bound[caller] = [caller, *bound[callee]]
                    queue.append(caller)
        return None

    def _must_call(self, caller: int, bound: dict[int, list[int]]) -> bool:
        calls = self._program.calls_in(caller)
        callees = calls.keys() & bound.keys()
        steps = [step for callee in callees for step in calls[callee]]
        # `if (flags) init_avx2();` has the shape of an error check, and only the name tells.
        if any(map(self._program.is_named_for_cpu, callees)):
            return self._program.flow(caller).must_run(steps)
        return bool(steps) and self._has_no_choice(caller, steps)

    def _has_no_choice(self, function: int, steps: list[Step]) -> bool:
        bypass = self._program.flow(function).bypass(steps)
        if bypass is None:
            return True
        governed = self._exposure.guards.governed(function)
        if len(bypass) > thresholds.QUICK_RETURN or any(step.address in governed for step in steps):
            return False
        bypass += self._conditional_last_calls(function, steps)
        return not any(self._does_work(step, function) for step in bypass)

    def _conditional_last_calls(self, function: int, but_not: list[Step]) -> list[Step]:
        """Its branches to other whole functions, as against those to a rare error of its own."""
        program = self._program
        if program.flow(function).where(lambda step: step.role == Role.CALLS):
            return []
        return [
            step
            for callee, steps in program.calls_in(function).items()
            for step in steps
            if step.role == Role.BRANCHES
            and step not in but_not
            and self._graph.is_function(callee)
            and self._graph.size(callee) <= _LARGEST_HOP
            and program.flow(callee).where(lambda each: each.instruction.mnemonic == Mnemonic.RET)
        ]

    def _does_work(self, step: Step, function: int) -> bool:
        """Whether a step is part of a loop, or calls anything but another library."""
        if step.role not in (Role.CALLS, Role.JUMPS, Role.BRANCHES):
            return False
        node = None if step.target is None else self._graph.node_at(step.target)
        if node == function:
            return step.address in self._program.flow(function).after([step])
        if node is None:
            return True
        slot = self._graph.address(self._program.through_stubs(node))
        return slot not in self._program.image.imports

    def _is_only_for_callers(self, export: int) -> bool:
        """Whether an export is no kernel, and is not one that the file itself may choose."""
        program = self._program
        if program.is_kernel(export) or self._graph.sources(export):
            return False
        return not program.is_named_for_cpu(export)

    def _afford(self, function: int) -> bool:
        self._budget -= self._graph.size(function)
        return self._budget >= 0

    @cached_property
    def _ways_in(self) -> set[int]:
        """Entries, the functions that Python calls, and the exports of a library of few kernels."""
        exposure, program = self._exposure, self._program
        found = {*exposure.loaders, *exposure.starts}
        if program.entries("module"):
            for slot in program.imported(lambda name: name.startswith(("Py", "_Py"))):
                found.update(exposure.in_use.among(program.users(slot, Edge.CALL, Edge.READ)))
        elif len(program.featured) <= thresholds.FEW_KERNELS:
            found.update(exposure.interface)
        elif exposure.has_few_kernels:
            found.update(filter(self._is_only_for_callers, exposure.interface))
        return found
