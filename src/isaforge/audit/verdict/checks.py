"""Where a binary finds out which CPU it is on, and which functions act on the answer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from isaforge.audit.verdict.program import Program
from isaforge.binary.flow import Step
from isaforge.binary.forms import ASKS_CPU, Edge

# Functions and variables of other libraries that tell of the CPU, by the words in their names.
_CHECK_NAME = re.compile(
    r"cpu_?(id|info|feature|flag|support|model|has|cap|indicator|isa|arch|type)"
    r"|(have|has|supports?|check|detect)_?(sse|avx|simd|isa\b)"
    r"|ia32cap|hardwaresupport|supportedtargets|chosentarget|isa_available"
    r"|processorfeaturepresent|xstatefeatures|^sysctlbyname$",
    re.IGNORECASE,
)
_REPORTER_SIZE = 400
_REPORTER_DEPTH = 3
_RECORD_SIZE = 32
_FEW_VARIABLES = 12


class Checks:
    """Three kinds of node:

    A *reporter* tells its caller about the CPU: it runs CPUID, or is a short function that passes
    another's answer on. An *answer* is a variable that holds what a reporter said. A *guard* calls
    a reporter or reads an answer, so what it goes on to use may be chosen for the CPU.
    """

    def __init__(self, program: Program) -> None:
        self._program, self._graph = program, program.graph
        image = program.image
        probes = set(program.having(ASKS_CPU))
        imported = self._graph.nodes_at(
            slot for slot, name in image.imports.items() if _CHECK_NAME.search(name)
        )
        self.reporters = probes | set(imported)
        self.answers: set[int] = set()
        self.guards = probes | set(program.functions_at(image.resolvers))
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
                for cells in (self._written_by(caller), () if depth else self._filled_by(caller)):
                    answers.update(cells if len(cells) <= _FEW_VARIABLES else ())
            answers -= self.answers
            self.answers |= answers
            readers = {user for each in answers for user in users(each, Edge.READ, Edge.ADDRESS)}
            self.guards |= callers | readers
            reporters = set(filter(self._only_reports, (callers | readers) - self.reporters))
            self.reporters |= reporters
            answers = set()

    def _only_reports(self, function: int) -> bool:
        program = self._program
        if self._graph.size(function) > _REPORTER_SIZE or program.features_of(function):
            return False
        used = set(
            map(program.through_stubs, self._graph.targets(function, Edge.CALL, Edge.ADDRESS))
        )
        others = [each for each in used - self.reporters if self._graph.is_function(each)]
        return len(others) <= 1 and not any(map(program.features_of, others))

    def _written_by(self, function: int) -> set[int]:
        return set(self._variables(self._graph.targets(function, Edge.WRITE)))

    def _filled_by(self, function: int) -> set[int]:
        """The variables that it may fill in through their addresses, with their fields."""
        graph = self._graph
        slots = graph.targets(function, Edge.READ)
        by_slot = [cell for slot in slots for cell in graph.targets(slot, Edge.POINTER)]
        found = set()
        for cell in self._variables([*graph.targets(function, Edge.ADDRESS), *by_slot]):
            if not graph.targets(cell, Edge.POINTER):
                fields = graph.cells_between(
                    graph.address(cell), graph.address(cell) + _RECORD_SIZE
                )
                found |= {cell, *(each for each in fields if not graph.sources(each, Edge.WRITE))}
        return found

    def _variables(self, nodes: Iterable[int]) -> Iterator[int]:
        graph, spans = self._graph, self._program.image.variables
        for node in nodes:
            address = graph.address(node)
            if (
                any(address in span for span in spans)
                and address not in self._program.image.imports
            ):
                yield node
