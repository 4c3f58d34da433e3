"""Where a binary finds out which CPU it is on, and which functions act on the answer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import takewhile

from isaforge.audit.verdict.names import tells_of_the_cpu
from isaforge.audit.verdict.program import Program
from isaforge.binary.flow import Step
from isaforge.binary.forms import ASKS_CPU, Edge

_REPORTER_SIZE = 400
_REPORTER_DEPTH = 3
_RECORD_SIZE = 32
_WIDEST_STORE = 8
_FEW_VARIABLES = 12


class Checks:
    """Three kinds of node:

    A *reporter* tells its caller about the CPU: it runs CPUID, or is a short function that passes
    another's answer on. An *answer* is a variable that holds what a reporter said. A *guard* calls
    a reporter or reads an answer, so what it goes on to use may be chosen for the CPU.
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        self._graph = graph = program.graph
        probes = set(program.having(ASKS_CPU))
        imported = program.imported(tells_of_the_cpu)
        self.reporters = probes | set(imported)
        self.answers: set[int] = set()
        self.guards = probes | set(program.functions_at(program.image.resolvers))
        self._is_only_read = cache(lambda cell: not graph.sources(cell, Edge.WRITE, Edge.POINTER))
        self._spread(probes, imported)

    def __bool__(self) -> bool:
        return bool(self.guards)

    def governed(self, function: int) -> set[int]:
        """The addresses of the instructions in a function that can run after it checks the CPU."""
        if function not in self.guards:
            return set()
        flow = self._program.flow(function)
        checks = flow.where(self._is_check)
        return flow.after(checks) if checks else set(flow.steps)

    def _is_check(self, step: Step) -> bool:
        if step.traits & ASKS_CPU:
            return True
        node = None if step.target is None else self._graph.node_at(step.target)
        return node is not None and any(
            each in self.reporters or each in self.answers
            for each in (node, self._program.through_stubs(node))
        )

    def _spread(self, probes: set[int], imported: list[int]) -> None:
        users = self._program.users
        reporters = {*probes, *imported}
        answers = {
            cell for probe in probes for cell in self._written_by(probe) | self._filled_by(probe)
        }
        for depth in range(_REPORTER_DEPTH + 1):
            callers = {user for each in reporters for user in users(each, Edge.CALL, Edge.READ)}
            callers |= {user for each in reporters & probes for user in users(each, Edge.ADDRESS)}
            for caller in callers:
                # One that sets many variables has other business, and most are not about the CPU.
                short = self._graph.size(caller) <= _REPORTER_SIZE
                filled = self._filled_by(caller) if depth <= short else set()
                for cells in (self._written_by(caller), filled):
                    answers.update(cells if len(cells) <= _FEW_VARIABLES else ())
            answers -= self.answers
            self.answers |= answers
            readers = {user for each in answers for user in users(each, Edge.READ, Edge.ADDRESS)}
            self.guards |= callers | readers
            reporters = {
                each
                for each in (callers | readers) - self.reporters
                if self._only_reports(each, calls_probe=not depth and each in callers)
            }
            self.reporters |= reporters
            answers = set()

    def _only_reports(self, function: int, calls_probe: bool) -> bool:
        program = self._program
        if tells_of_the_cpu(program.image.exports.get(self._graph.starts[function], "")):
            return True
        short = self._graph.size(function) <= _REPORTER_SIZE
        if program.features_of(function) or (not short and not calls_probe):
            return False
        used = map(program.through_stubs, self._graph.targets(function, Edge.CALL, Edge.ADDRESS))
        others = [each for each in set(used) - self.reporters if self._graph.is_function(each)]
        return len(others) <= 1 and not any(map(program.features_of, others))

    def _written_by(self, function: int) -> set[int]:
        written = set(self._variables(self._graph.targets(function, Edge.WRITE)))
        return written.union(*(self._fields(cell, _WIDEST_STORE) for cell in written))

    def _filled_by(self, function: int) -> set[int]:
        """The variables that it may fill in through their addresses, with their fields."""
        graph = self._graph
        slots = graph.targets(function, Edge.READ)
        by_slot = [cell for slot in slots for cell in graph.targets(slot, Edge.POINTER)]
        found = set()
        for cell in self._variables([*graph.targets(function, Edge.ADDRESS), *by_slot]):
            if not graph.targets(cell, Edge.POINTER):
                found |= {cell, *self._fields(cell, _RECORD_SIZE)}
        return found

    def _fields(self, cell: int, size: int) -> Iterator[int]:
        """The cells just after one that are only ever read, and so must be parts of it."""
        start = self._graph.address(cell)
        return takewhile(self._is_only_read, self._graph.cells_between(start + 1, start + size))

    def _variables(self, nodes: Iterable[int]) -> Iterator[int]:
        graph, spans = self._graph, self._program.image.variables
        for node in nodes:
            address = graph.address(node)
            if (
                any(address in span for span in spans)
                and address not in self._program.image.imports
            ):
                yield node
