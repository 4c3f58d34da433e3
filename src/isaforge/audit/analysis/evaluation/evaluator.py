"""What each guard does on each CPU, worked out on demand and within a budget."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from isaforge.audit.analysis import thresholds
from isaforge.audit.analysis.cpu_checks import CpuChecks
from isaforge.audit.analysis.evaluation import values as v
from isaforge.audit.analysis.evaluation.blocks import Blocks
from isaforge.audit.analysis.evaluation.calls import Run, TooLongError
from isaforge.audit.analysis.evaluation.convention import Convention
from isaforge.audit.analysis.evaluation.interpreter import Trace, Use
from isaforge.audit.analysis.evaluation.processors import Processors
from isaforge.audit.analysis.evaluation.state import HEAP, RAX, RDX, STACK, State
from isaforge.audit.analysis.evaluation.values import UNKNOWN, UNKNOWN_ANSWER, Lanes, Value
from isaforge.audit.analysis.evaluation.variables import Variables, Writes
from isaforge.audit.analysis.names import tells_of_the_cpu
from isaforge.audit.analysis.program import Program


@dataclass(frozen=True)
class Evaluation:
    """Of one function, called with arguments that are not known."""

    uses: list[Use]
    independent: set[int]
    """The addresses of the instructions that run whatever the CPU is."""
    results: tuple[Value, Value]
    writes: Writes
    returning: Lanes
    gates: frozenset[Lanes] = frozenset()
    """For each way out of its own branches on an answer, the lanes that take it."""


class Evaluator:
    """`answers` holds what other libraries' functions and variables say, by their symbols."""

    def __init__(
        self, checks: CpuChecks, processors: Processors, answers: Mapping[str, Value]
    ) -> None:
        self.program: Program = checks.program
        self.checks, self.processors, self.answers = checks, processors, answers
        self.variables = Variables(self.program, checks, self._writes_of)
        self.convention = Convention(checks, self.variables)
        self._evaluations: dict[int, Evaluation | None] = {}
        self._blocks: dict[int, Blocks] = {}
        self._depth = 0
        self._own_writes = cache(self._writes_alone)
        self.too_long: set[int] = set()
        """The functions that an evaluation was following when it ran out of steps."""
        self.steps_left = thresholds.STEPS_A_FILE

    def evaluate(self, function: int) -> Evaluation | None:
        """None if it takes too long, or is itself waiting for this result."""
        if function not in self._evaluations and self._depth <= thresholds.CALLS_FOLLOWED:
            self._evaluations[function] = None
            self._depth += 1
            with suppress(TooLongError):
                self._evaluations[function] = self._evaluate(function)
            self._depth -= 1
        return self._evaluations.get(function)

    def afford(self, steps: int) -> bool:
        self.steps_left -= steps
        return self.steps_left >= 0

    def blocks(self, function: int) -> Blocks:
        if function not in self._blocks:
            graph = self.program.graph
            if graph.size(function) > 4 * min(thresholds.STEPS_A_GUARD, self.steps_left):
                raise TooLongError
            self.afford(graph.size(function) // 8)
            self._blocks[function] = Blocks(self.program.flow(function), graph.starts[function])
        return self._blocks[function]

    def imported_variable(self, address: int) -> Value:
        """The word at an address made up for an import, which is that of its slot."""
        imports = self.program.image.imports
        if imports.get(address, "") in self.answers:
            return self.answers[imports[address]]
        names = (imports.get(address - offset, "") for offset in range(0, 64, 8))
        is_answer = any(name in self.answers or tells_of_the_cpu(name) for name in names)
        return UNKNOWN_ANSWER if is_answer else UNKNOWN

    def _evaluate(self, function: int, *, alone: bool = False) -> Evaluation:
        run = Run(self, function, alone=alone)
        trace = run.trace()
        written = _variables_in(trace.returned)
        # One that keeps its answer for next time is followed through its first call.
        found = ((run.read.get(at, v.ZERO), value) for at, value in written.items())
        if any(value.taint & old.unknown & ~old.taint for old, value in found):
            trace = Run(self, function, written, alone=alone).trace()
        return self._sum_up(trace)

    def _sum_up(self, trace: Trace) -> Evaluation:
        state = trace.returned
        if state is None:
            return Evaluation(
                trace.uses, trace.independent, (UNKNOWN, UNKNOWN), Writes({}, True), 0
            )
        first, second = (_outside(state.registers[place]) for place in (RAX, RDX))
        if state.leaked and first.unknown and not first.taint:
            first = UNKNOWN_ANSWER
        words = {at: _outside(value) for at, value in _variables_in(state).items()}
        pointers = {value for at, value in state.memory.items() if at not in STACK}
        # A function with no result leaves any number there, so each CPU must get a pointer.
        if all(n == 0 or self._node_at(n) is not None for n in first.cases(state.lanes)):
            pointers.add(first)
        uses = [*trace.uses, *self._choices(state, pointers)]
        writes = Writes(words, is_whole=not state.leaked)
        return Evaluation(
            uses, trace.independent, (first, second), writes, state.lanes, trace.gates
        )

    def _choices(self, state: State, pointers: set[Value]) -> Iterator[Use]:
        """The functions and tables that these point at, each for some CPUs."""
        for value in pointers:
            for number, lanes in value.cases(state.lanes).items() if value.taint else ():
                if (node := self._node_at(number)) is not None:
                    yield Use(node, None, lanes, frozenset([lanes]))

    def _node_at(self, pointer: int | None) -> int | None:
        graph, address = self.program.graph, (pointer or 0) - self.variables.bias
        node = graph.node_at(address) if address > 0 else None
        if node is None or graph.address(node) != address:
            return None
        return self.program.through_stubs(node) if graph.is_function(node) else node

    def _writes_alone(self, function: int) -> Writes | None:
        """What a function writes, leaving out what its other business does."""
        with suppress(TooLongError):
            return Writes(self._evaluate(function, alone=True).writes.words, is_whole=False)
        return None

    def _writes_of(self, function: int) -> Writes | None:
        if self.checks.is_busy_probe(function):
            return self._own_writes(function)
        evaluation = self.evaluate(function)
        return evaluation.writes if evaluation else None


def _variables_in(state: State | None) -> dict[int, Value]:
    return {at: x for at, x in state.memory.items() if 0 < at < HEAP.start} if state else {}


def _outside(value: Value) -> Value:
    """A made-up address means nothing once its evaluation is over."""
    number = value.number(v.LANE[0]) or 0
    return v.unknown_from(value) if number in HEAP or number in STACK else value
