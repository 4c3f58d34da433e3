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
    r"|processorfeaturepresent|xstatefeatures|^sysctlbyname$|^getauxval$",
    re.IGNORECASE,
)
_REPORTER_SIZE = 400
_REPORTER_DEPTH = 3
_RECORD_SIZE = 32
_FEW_VARIABLES = 8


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

    def is_check(self, step: Step) -> bool:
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
        answers = {cell for probe in probes for cell in self._variables_set_by(probe)}
        for _ in range(_REPORTER_DEPTH + 1):
            callers = {user for each in reporters for user in users(each, Edge.CALL, Edge.READ)}
            callers |= {user for each in reporters & probes for user in users(each, Edge.ADDRESS)}
            answers |= {cell for each in callers for cell in self._variables_set_by(each)}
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
        used = map(program.through_stubs, self._graph.targets(function, Edge.CALL, Edge.ADDRESS))
        return not any(program.features_of(each) for each in used if each not in self.reporters)

    def _variables_set_by(self, function: int) -> Iterator[int]:
        """What it writes, and what it may write or have written by handing out the address."""
        graph = self._graph
        written = set(self._variables(graph.targets(function, Edge.WRITE)))
        slots = graph.targets(function, Edge.READ)
        by_slot = [cell for slot in slots for cell in graph.targets(slot, Edge.POINTER)]
        addressed = {
            cell
            for cell in self._variables([*graph.targets(function, Edge.ADDRESS), *by_slot])
            if not graph.targets(cell, Edge.POINTER)
        }
        asks = self._program.traits[function] & ASKS_CPU
        if asks or len(addressed) <= _FEW_VARIABLES:
            for cell in addressed:
                address = graph.address(cell)
                record = graph.cells_between(address, address + _RECORD_SIZE)
                yield from (each for each in record if not graph.sources(each, Edge.WRITE))
                yield cell
        yield from written

    def _variables(self, nodes: Iterable[int]) -> Iterator[int]:
        graph, spans = self._graph, self._program.image.variables
        for node in nodes:
            if not graph.is_function(node) and any(graph.address(node) in span for span in spans):
                yield node
