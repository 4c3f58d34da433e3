"""Where evaluating a guard sends a CPU to an instruction that it lacks."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property, reduce
from itertools import filterfalse, pairwise, takewhile
from math import inf
from operator import or_
from typing import NamedTuple

from isaforge.audit.analysis.evaluation.interpreter import Use
from isaforge.audit.analysis.evaluation.values import ALL, Lanes
from isaforge.audit.analysis.exposure import Exposure
from isaforge.audit.analysis.rules.direct_calls import DirectCalls
from isaforge.binary.decoding.forms import Edge, features_in
from isaforge.binary.flow import Step
from isaforge.isa.features import level_features, level_of, prerequisites

_DEPTH = 3
_LARGEST_WRAPPER = 2000
_LARGEST_TABLE = 64


class Fault(NamedTuple):
    lanes: Lanes
    path: tuple[int, ...]
    """From the guard to the function that holds `step`."""
    step: Step
    is_chosen: bool
    """Whether an answer led there, as against the guard running it in any case."""


class _Need(NamedTuple):
    feature: str
    path: tuple[int, ...]
    use: Use


class Misdirections:
    def __init__(self, exposure: Exposure, direct: DirectCalls) -> None:
        self._exposure, self._direct, self._program = exposure, direct, exposure.program
        self._evaluations = exposure.guards.evaluations
        self._processors = exposure.guards.evaluator.processors
        self._bound_to_use = cache(self._features_below)
        self._entering: dict[int, Lanes] = {}
        for evaluation in self._evaluations.values():
            for use in evaluation.uses:
                if use.gates and use.step is None:
                    self._entering[use.node] = self._entering.get(use.node, 0) | use.lanes
        self.faults: dict[str, list[Fault]] = {}
        for guard in self._evaluations.keys() - exposure.accepted:
            for feature, fault in self._faults_of(guard):
                self.faults.setdefault(feature, []).append(fault)

    def lanes(self, feature: str) -> Lanes:
        """The CPUs that are sent to the feature and lack it."""
        return reduce(or_, (fault.lanes for fault in self.faults.get(feature, ())), 0)

    def on_every_cpu(self, feature: str, *, chosen: bool) -> Fault | None:
        """A fault of one kind, if no real CPU that lacks the feature is spared."""
        if self._processors.lacking(feature) & self._processors.real & ~self.lanes(feature):
            return None
        faults = (each for each in self.faults.get(feature, ()) if each.is_chosen == chosen)
        return max(faults, key=lambda each: each.lanes.bit_count(), default=None)

    def _faults_of(self, guard: int) -> Iterator[tuple[str, Fault]]:
        uses = self._evaluations[guard].uses
        is_exposed = guard not in self._entering and self._direct.is_called_from_outside(guard)
        needs = [need for use in uses for need in self._needs(use, (guard,))]
        needing: dict[str, Lanes] = {}
        for need in needs:
            needing[need.feature] = needing.get(need.feature, 0) | need.use.lanes
        served = self._evaluations[guard].returning & self._processors.real
        reported = set()
        for feature, path, use in needs:
            lacking = self._processors.lacking(feature)
            lanes = use.lanes & ~use.doubted & lacking & self._entering.get(guard, ALL)
            gates = [gate for gate in use.gates if gate & use.lanes and gate != ALL]
            lanes &= reduce(or_, gates, 0) or ALL
            # Where one way there asks for the feature, the others are a user's own choice.
            if any(not gate & lacking for gate in gates):
                lanes &= use.sent
            if not lanes:
                continue
            # What every alternative needs was most likely checked by the guard's caller.
            as_needy = (lanes for other, lanes in needing.items() if not _is_older(other, feature))
            has_a_way_round = use.gates and level_of(feature) and served & ~reduce(or_, as_needy)
            if not (use.gates or level_of(feature)):
                continue  # CPUID also serves as a fence, as for RDTSCP
            if not is_exposed and not self._asks_too_late(
                guard, feature, use
            ):  # and so was a feature of no level, such as AES
                special = (e for e in self._program.features_of(path[-1]) if not level_of(e))
                lanes &= self._processors.having(special) if has_a_way_round else 0
            if lanes and (feature, lanes) not in reported:
                steps = [use.step] if use.step else self._program.steps_using(path[-1], feature)
                if steps:
                    reported.add((feature, lanes))
                    yield feature, Fault(lanes, path, steps[0], bool(use.gates))

    def _asks_too_late(self, guard: int, feature: str, use: Use) -> bool:
        """Whether a guard asks for the very feature that it uses in any case.

        A compiler may move inline assembly ahead of its check.
        """
        processors = self._processors
        having = processors.having([feature])
        if use.gates or use.node != guard or having not in self._evaluations[guard].gates:
            return False
        # The same CPUs have AVX2 and BMI2, so a test of one is not told from a test of the other.
        return all(processors.having([each]) != having for each in level_features(4) - {feature})

    def _needs(self, use: Use, path: tuple[int, ...]) -> Iterator[_Need]:
        program, node = self._program, use.node
        if node in self._exposure.accepted or not use.lanes:
            return
        onward = path if node == path[-1] else (*path, node)
        if use.step:
            features = features_in(use.step.traits) & program.features
            yield from (_Need(feature, onward, use) for feature in features)
        elif not use.gates or node in path:
            return  # the rules about paths see to a call that no answer bears on
        elif not program.graph.is_function(node):
            for function in self._table_at(node):
                yield from self._needs(use._replace(node=function), path)
        elif node not in self._exposure.checks.guards:
            for feature, rest in self._bound_to_use(node, _DEPTH).items():
                yield _Need(feature, path + rest, use)
        elif node in self._evaluations and len(path) < _DEPTH:
            for inner in self._evaluations[node].uses:
                both = inner._replace(lanes=inner.lanes & use.lanes).behind(use.gates, use.doubted)
                yield from self._needs(both, onward)

    def _features_below(self, function: int, depth: int) -> dict[str, tuple[int, ...]]:
        """What a function uses, itself or by calls that it has no way round, and the way there."""
        program, graph = self._program, self._program.graph
        found: dict[str, tuple[int, ...]] = dict.fromkeys(
            program.features_of(function), (function,)
        )
        if depth == 1 or graph.size(function) > _LARGEST_WRAPPER:
            return found
        for callee in sorted(set(map(program.through_stubs, graph.targets(function, Edge.CALL)))):
            if graph.is_function(callee) and callee not in self._exposure.stops:
                below = self._bound_to_use(callee, depth - 1)
                if below.keys() - found.keys() and self._direct.always_calls(function, callee):
                    found = {each: (function, *rest) for each, rest in below.items()} | found
        return found

    def _table_at(self, cell: int) -> Iterator[int]:
        """The functions in a table that begins at a cell."""
        graph = self._program.graph
        end = graph.address(cell) + self._row_sizes.get(cell, inf)
        for each in takewhile(lambda each: graph.address(each) < end, self._cells_from(cell)):
            yield from filter(graph.is_function, graph.targets(each, Edge.POINTER))

    def _cells_from(self, cell: int) -> Iterator[int]:
        for each in range(cell, cell + _LARGEST_TABLE):
            yield each
            if not self._program.graph.targets(each, Edge.NEXT):
                return

    @cached_property
    def _row_sizes(self) -> dict[int, int]:
        """Where CPUs are sent to different places in one table, each gets only a row of it."""
        graph, sizes = self._program.graph, {}
        chosen = sorted(filterfalse(graph.is_function, self._entering))
        for row, following in pairwise(chosen):
            if following in self._cells_from(row):
                sizes[row] = sizes[following] = graph.address(following) - graph.address(row)
        return sizes


def _is_older(feature: str, other: str) -> bool:
    return feature in prerequisites(other) or (level_of(feature) or 4) < (level_of(other) or 0)
