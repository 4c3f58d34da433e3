"""Where a binary finds out which CPU it is on, and which functions act on the answer."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property
from itertools import takewhile

from isaforge.audit.analysis import thresholds
from isaforge.audit.analysis.names import tells_of_the_cpu
from isaforge.audit.analysis.program import USES, Program
from isaforge.binary.decoding.forms import ASKS_CPU, Edge
from isaforge.binary.flow import Step
from isaforge.binary.graph import Reach
from isaforge.isa.features import CONDA_FLOOR

_RECORD_SIZE = 32
_WIDEST_STORE = 8
_BUSY = 8
"""In callees."""
_NEAR = 6
"""Nodes on the way from a guard to a kernel, stubs and slots included."""


class CpuChecks:
    """Three kinds of node:

    A *reporter* tells its caller about the CPU: it runs CPUID, or is a short function that passes
    another's answer on. An *answer* is a variable that holds what a reporter said. A *guard* calls
    a reporter or reads an answer, so what it goes on to use may be chosen for the CPU.
    """

    def __init__(self, program: Program, reported: Collection[str] = ()) -> None:
        """`reported` holds the symbols by which other libraries tell of the CPU."""
        self.program = program
        self._graph = graph = program.graph
        self.cpuinfo_readers = program.cpuinfo_readers()
        self.probes = probes = set(program.having(ASKS_CPU)) | self.cpuinfo_readers
        """The functions that run CPUID or read /proc/cpuinfo."""
        self._imported = program.imported(lambda name: name in reported or tells_of_the_cpu(name))
        self.reporters: set[int] = set()
        self.answers: set[int] = set()
        self.guards = probes | program.resolvers
        self._is_only_read = cache(lambda cell: not graph.sources(cell, Edge.WRITE, Edge.POINTER))
        self._spread(probes, self._imported)

    def __bool__(self) -> bool:
        return bool(self.guards)

    @cached_property
    def downstream(self) -> Reach:
        """All that any guard leads to."""
        return self._graph.walk(self.guards, USES)

    @cached_property
    def asking(self) -> set[int]:
        """The functions that come by a few calls to a probe, or to another library's check."""
        found, newest = set(self.probes), self.probes.union(self._imported)
        for _ in range(thresholds.REPORTER_DEPTH):
            callers = [self.program.users(each, Edge.CALL) for each in newest]
            newest = set().union(*(each for each in callers if len(each) <= thresholds.POPULAR))
            newest -= found
            found |= newest
        return found

    def is_busy_probe(self, function: int) -> bool:
        """Whether a probe has much other business, such as starting an allocator."""
        return function in self.probes and self._graph.callee_counts[function] > _BUSY

    def is_read_by_reporter(self, cell: int | None) -> bool:
        readers = [] if cell is None else self.program.users(cell, Edge.READ)
        return any(each in self.asking or each in self.reporters for each in readers)

    @cached_property
    def may_escape(self) -> bool:
        """Whether an answer may be acted on out of sight, since what gets it has no use for it."""
        program = self.program
        leading = self._graph.walk(program.featured, USES, backwards=True)
        constructors, exported = set(program.entries("constructor")), set(program.exported)

        def passes_it_on(guard: int) -> bool:
            if guard in constructors:
                return guard in self.reporters
            called = guard in self.reporters and program.users(guard, Edge.CALL, Edge.READ)
            return bool(called) and guard not in exported

        def uses_it(guard: int) -> bool:
            between = leading.path_to(guard)[1:-1] if guard in leading else [guard]
            return all(map(program.is_stub, between))

        return not all(uses_it(guard) or passes_it_on(guard) for guard in self.guards)

    def after_checking(self, function: int) -> set[int] | None:
        """The addresses of what can run after a guard's check; None if that is out of sight."""
        flow = self.program.flow(function)
        if function in self.cpuinfo_readers:
            return set(flow.steps)
        checks = flow.where(self._is_check)
        return flow.after(checks) if checks else None

    def _is_check(self, step: Step) -> bool:
        if step.traits & ASKS_CPU:
            return True
        node = None if step.target is None else self._graph.node_at(step.target)
        return node is not None and any(
            each in self.reporters or each in self.answers
            for each in (node, self.program.through_stubs(node))
        )

    def _spread(self, probes: set[int], imported: list[int]) -> None:
        """Follow the answer outwards from the probes, through reporters and variables."""
        users = self.program.users
        reporters = {*probes, *imported}
        for depth in range(thresholds.REPORTER_DEPTH + 1):
            callers = self._users_of(reporters, self.reporters, Edge.CALL, Edge.READ)
            if depth == 0:
                callers.update(*(users(probe, Edge.ADDRESS) for probe in probes))
            answers = {cell for each in callers for cell in self._set_by(each, depth)}
            if depth == 0:
                answers.update(*(self._written_by(each) | self._filled_by(each) for each in probes))
            readers = self._users_of(answers - self.answers, self.answers, Edge.READ, Edge.ADDRESS)
            self.guards |= callers | readers
            reporters = {
                each
                for each in (callers | readers) - self.reporters
                if self._only_reports(each, calls_probe=depth == 0 and each in callers)
            }

    def _users_of(self, candidates: set[int], accepted: set[int], *kinds: Edge) -> set[int]:
        """Add to `accepted` the candidates that look like checks, and return their users."""
        found: set[int] = set()
        for candidate in candidates:
            users = self.program.users(candidate, *kinds)
            if len(users) <= thresholds.POPULAR or self._choose_kernels(users):
                accepted.add(candidate)
                found |= users
        return found

    def _choose_kernels(self, users: set[int]) -> bool:
        """An allocator or a logger may touch a check too, but has no kernels near its users."""
        sample = sorted(users)[:: len(users) // thresholds.POPULAR]
        near = self._way_to_kernels
        count = sum(len(near.path_to(user)) <= _NEAR for user in near.among(sample))
        return 4 * count >= len(sample)

    @cached_property
    def _way_to_kernels(self) -> Reach:
        return self._graph.walk(self.program.kernels, USES, backwards=True)

    def _set_by(self, caller: int, depth: int) -> Iterator[int]:
        """The variables in which a reporter's caller may keep the answer."""
        is_short = self._graph.size(caller) <= thresholds.REPORTER_SIZE
        filled = self._filled_by(caller) if depth == 0 or (depth == 1 and is_short) else set()
        for cells in (self._written_by(caller), filled):
            # One that sets many has other business, and most of them are not about the CPU.
            if len(cells) <= thresholds.FEW_VARIABLES:
                yield from cells

    def _only_reports(self, function: int, calls_probe: bool) -> bool:
        program = self.program
        if tells_of_the_cpu(program.image.exports.get(self._graph.starts[function], "")):
            return True
        short = self._graph.size(function) <= thresholds.REPORTER_SIZE
        if program.features_of(function) - CONDA_FLOOR or (not short and not calls_probe):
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
        graph, spans = self._graph, self.program.image.variables
        for node in nodes:
            address = graph.address(node)
            if any(address in span for span in spans) and address not in self.program.image.imports:
                yield node
