"""Which code can run with no CPU check before it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain

from iced_x86 import Mnemonic, OpKind

from isaforge.audit.analysis import modules, thresholds
from isaforge.audit.analysis.guards import Guards
from isaforge.audit.analysis.interface import ordinary_exports
from isaforge.audit.analysis.program import CALLS, USES
from isaforge.binary.decoding.forms import BIT, LEGACY_SSE, Edge
from isaforge.binary.flow import Step
from isaforge.binary.graph import Reach

_MOST_STEPS = 20_000
_MAIN_WRAPPER_SIZE = 100


class Area:
    """The nodes reached from some roots without passing a check, and the way to each."""

    def __init__(self, reach: Reach, approaches: dict[int, list[int]]) -> None:
        self._reach, self._approaches = reach, approaches
        self.among = reach.among
        self.unread: list[int] = []
        """The guards at its edge that were not looked into, for want of time."""

    def __contains__(self, node: int) -> bool:
        return node in self._reach

    def path_to(self, node: int) -> list[int]:
        path = self._reach.path_to(node)
        return self._approaches.get(path[0], []) + path


class Exposure:
    """The `accepted` functions are treated as guards that cover all that they do."""

    def __init__(self, guards: Guards, accepted: Collection[int] = ()) -> None:
        self.guards, self.checks, self.accepted = guards, guards.checks, frozenset(accepted)
        self.program = self.checks.program
        self._graph = self.program.graph
        self.passed: set[int] = set()
        """The guards that were found to use something whatever the CPU is."""

    @cached_property
    def stops(self) -> set[int]:
        """The functions that cover what they lead to."""
        return self.checks.guards | self.accepted

    @cached_property
    def on_loading(self) -> Area:
        """What the constructors and a Python module's entry call before any check."""
        return self._explore(self.loaders, CALLS, self._called_before_check)

    @cached_property
    def unread_on_loading(self) -> frozenset[str]:
        """The features of what is called by those guards on the load path that were not read."""
        graph, program = self._graph, self.program
        callees = {
            each for guard in self.on_loading.unread for each in graph.targets(guard, Edge.CALL)
        }
        return frozenset().union(*(program.features_of(program.through_stubs(c)) for c in callees))

    @cached_property
    def on_starting(self) -> Area:
        """What a program calls before any check."""
        return self._explore(self.starts, CALLS, self._called_before_check)

    @cached_property
    def in_use(self) -> Area:
        """What any use of the binary can come to, by calls, addresses and tables."""
        return self._explore([*self.loaders, *self.starts, *self.interface], USES, self._unchosen)

    @cached_property
    def called_from_baseline(self) -> Reach:
        """What the ways in, and code that was built without AVX, call directly.

        Such code comes to AVX through a pointer only in order to dispatch, even if the check is
        too far away to be seen.
        """
        baseline = self.in_use.among(self.program.having(LEGACY_SSE, but_not=BIT["avx"]))
        roots = [*self.loaders, *self.starts, *self.interface, *baseline]
        return self._graph.walk(roots, CALLS, self.stops)

    @cached_property
    def loaders(self) -> list[int]:
        program = self.program
        later = (modules.run_on_import(program, entry) for entry in program.entries("module"))
        return [*program.entries("constructor", "module"), *chain.from_iterable(later)]

    @cached_property
    def has_few_kernels(self) -> bool:
        """In a file that is all AVX, kernels do not stand out, so every function counts."""
        program = self.program
        kernels = program.featured if program.is_all_avx else program.kernels
        return len(self.in_use.among(kernels)) <= thresholds.FEW_KERNELS

    def unguarded_steps(self, function: int, feature: str) -> list[Step]:
        governed = self.guards.governed(function)
        steps = self.program.steps_using(function, feature)
        return [step for step in steps if step.address not in governed]

    @cached_property
    def starts(self) -> list[int]:
        """The entry point, and `main`, which start-up code hands on by its address."""
        points = self.program.entries("start")
        mains = [each for point in points for each in self._handed_on(point)]
        # Rust's `main` in turn hands on the program's own.
        handed = [self._handed_on(main) for main in mains if main not in self.checks.guards]
        inner = [functions[0] for functions in handed if len(functions) == 1]
        return points + mains + inner

    @cached_property
    def interface(self) -> list[int]:
        """The exported functions, but for the kernels that are there to be chosen."""
        return ordinary_exports(self.program, self.checks)

    def _explore(
        self, roots: list[int], kinds: tuple[Edge, ...], passes: Callable[[int], Iterable[int]]
    ) -> Area:
        """Walk up to the guards, then on from whatever each of them `passes` to regardless."""
        stops = self.stops
        approaches: dict[int, list[int]] = {}
        unopened = self.guards.worth_reading(kinds, () if kinds == CALLS else stops) - self.accepted
        area = Area(self._graph.walk(roots, kinds, stops), approaches)
        budget, unread = thresholds.BYTES_OF_GUARDS, []
        while True:
            onward: dict[int, list[int]] = {}
            for guard in sorted(area.among(unopened), key=lambda g: (len(area.path_to(g)), g)):
                unopened.remove(guard)
                if self._graph.size(guard) > budget:
                    unread.append(guard)
                    continue
                budget -= self._graph.size(guard)
                if found := set(passes(guard)):
                    self.passed.add(guard)
                    onward |= {
                        each: area.path_to(guard) for each in sorted(found) if each not in area
                    }
            if not onward:
                area.unread = unread
                return area
            approaches |= onward
            area = Area(self._graph.walk([*roots, *approaches], kinds, stops), approaches)

    def _called_before_check(self, guard: int) -> Iterator[int]:
        governed = self.guards.governed(guard)
        for callee, steps in self.program.calls_in(guard).items():
            if any(step.address not in governed for step in steps):
                yield callee

    def _unchosen(self, guard: int) -> Iterator[int]:
        """What a guard uses whatever the CPU is: what comes first, and what it is bound to call."""
        yield from self._called_before_check(guard)
        flow, calls = self.program.flow(guard), self.program.calls_in(guard)
        if len(calls) * len(flow.steps) <= _MOST_STEPS:
            yield from (callee for callee, steps in calls.items() if flow.must_run(steps))
        if guard in self.loaders:
            yield from modules.definitions(self.program, guard)

    def _handed_on(self, function: int) -> list[int]:
        """The functions whose addresses a short function takes."""
        if self._graph.size(function) > _MAIN_WRAPPER_SIZE:
            return []
        graph, program = self._graph, self.program
        nodes = map(program.through_stubs, graph.targets(function, Edge.ADDRESS, Edge.READ))
        # Code at a fixed address takes an address as a constant.
        constants = [
            step.instruction.immediate(1)
            for step in program.flow(function).steps.values()
            if step.instruction.mnemonic == Mnemonic.MOV
            and step.instruction.op1_kind in (OpKind.IMMEDIATE32, OpKind.IMMEDIATE32TO64)
        ]
        exact = [
            each for each in program.functions_at(constants) if graph.starts[each] in constants
        ]
        return [*filter(graph.is_function, nodes), *exact]
