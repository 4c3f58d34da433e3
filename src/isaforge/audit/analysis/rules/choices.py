"""Pointers to functions that a check sets, with no fallback among the choices.

A binary that picks SSE4.2, AVX2 or AVX-512 kernels, and refuses any other CPU, needs SSE4.2.
"""

from __future__ import annotations

from functools import cache, cached_property

from iced_x86 import MemorySizeExt, Mnemonic, OpKind

from isaforge.audit.analysis.exposure import Exposure
from isaforge.binary.decoding.forms import Edge, Role
from isaforge.binary.flow import Flow, Step
from isaforge.binary.origins import origins
from isaforge.isa.features import level_covering, level_of, prerequisites

_POINTER = 8
_WIDEST_STORE = 64
_LARGEST_TABLE = 4096
_LARGEST_CALLER = 1000
_CALLERS_TRIED = 20
_BYTES_IN_ALL = 30_000


class Choices:
    def __init__(self, exposure: Exposure) -> None:
        self._exposure, self._program = exposure, exposure.program
        self._graph = self._program.graph
        self._stores = cache(lambda writer: _stores_in(exposure.program.flow(writer)))
        self._is_always_called = cache(self._has_a_sure_caller)
        self._values = cache(self._possible_values)
        self._examined: set[int] = set()
        self._budget = _BYTES_IN_ALL

    def oldest_using(self, feature: str) -> list[int]:
        """The functions that use a feature, where every alternative to them needs as much."""
        features_of, level = self._program.features_of, level_of(feature)

        def needs_as_much(function: int) -> bool:
            used = features_of(function)
            is_newer = level_covering(filter(level_of, used)) > (level or 4)
            return is_newer or feature in used.union(*map(prerequisites, used))

        return [
            function
            for functions in self._forced
            if level and all(map(needs_as_much, functions))
            for function in sorted(functions)
            if feature in features_of(function)
        ]

    @cached_property
    def _forced(self) -> list[set[int]]:
        """For each pointer that a check is bound to set, all that it can point at."""
        graph, guards = self._graph, self._exposure.checks.guards
        stops = self._exposure.stops
        found = []
        for guard in sorted(guards):
            cells = graph.targets(guard, Edge.WRITE)
            if self._budget < _LARGEST_CALLER:
                break
            if not cells or not self._names_a_kernel(guard):
                continue
            counts = {len(self._values(each)) for each in cells if self._is_always_called(each)}
            # Pointers with as many choices as one that is always called are set along with it.
            for values in map(self._values, cells if counts - {0, 1} else ()):
                # A guard among them makes a choice of its own.
                if len(values) in counts - {0, 1} and not values & stops:
                    found.append(values)
        return found

    def _names_a_kernel(self, guard: int) -> bool:
        nodes = self._graph.targets(guard, Edge.ADDRESS, Edge.READ)
        return any(map(self._program.features_of, map(self._program.through_stubs, nodes)))

    def _has_a_sure_caller(self, cell: int) -> bool:
        return any(
            (caller in self._exposure.in_use or self._is_a_method(caller))
            and self._must_call(caller, cell)
            for caller in self._graph.sources(cell, Edge.CALL, Edge.READ)[:_CALLERS_TRIED]
        )

    def _is_a_method(self, function: int) -> bool:
        """Whether a module has it in the shape of a PyMethodDef: after a name, and before flags."""
        graph = self._graph
        for cell in graph.sources(function, Edge.POINTER):
            address = graph.address(cell)
            row = graph.cells_between(address - _POINTER, address + 2 * _POINTER)
            if list(row) == [cell - 1, cell] and not graph.targets(cell - 1, Edge.POINTER):
                return bool(self._program.entries("module"))
        return False

    def _must_call(self, function: int, cell: int) -> bool:
        if self._graph.size(function) > _LARGEST_CALLER or not self._afford(function):
            return False
        flow, address = self._program.flow(function), self._graph.address(cell)

        def calls_it(step: Step) -> bool:
            if step.role not in (Role.CALLS, Role.JUMPS):
                return False
            loads = origins(flow, step, 0) or [step]
            return all(each.target == address for each in loads)

        return function not in self._exposure.accepted and flow.must_run(flow.where(calls_it))

    def _possible_values(self, cell: int) -> set[int]:
        """The functions that a variable can point at, or none if one may be out of sight."""
        graph, address = self._graph, self._graph.address(cell)
        if graph.sources(cell, Edge.ADDRESS, Edge.POINTER):
            return set()
        values = set(graph.targets(cell, Edge.POINTER))
        table = graph.cells_between(address - _LARGEST_TABLE, address)
        near = graph.cells_between(address - _WIDEST_STORE + 1, address + 1)
        for writer in {each for other in near for each in graph.sources(other, Edge.WRITE)}:
            # With the address of a table that holds the variable, it may copy defaults in.
            taken = graph.targets(writer, Edge.ADDRESS)
            if not self._afford(writer) or any(map(table.__contains__, taken)):
                return set()
            flow = self._program.flow(writer)
            for store in self._stores(writer).get(address, ()):
                loads = origins(flow, store, 1) if store.target == address else None
                loaded = list(map(self._loaded_by, loads or []))
                if not loaded or None in loaded:
                    return set()
                values.update(each for each in loaded if each is not None)
        return values

    def _loaded_by(self, step: Step) -> int | None:
        """The node whose address an instruction takes, or reads from a slot that never changes."""
        node = None if step.target is None else self._graph.node_at(step.target)
        if node is None or self._graph.sources(node, Edge.WRITE):
            return None
        if step.instruction.mnemonic == Mnemonic.LEA and not self._graph.is_function(node):
            return None
        return self._program.through_stubs(node)

    def _afford(self, function: int) -> bool:
        if function not in self._examined:
            if self._graph.size(function) > self._budget:
                return False
            self._budget -= self._graph.size(function)
            self._examined.add(function)
        return True


def _stores_in(flow: Flow) -> dict[int, list[Step]]:
    """For each byte at a fixed address, the instructions that may write it."""
    found: dict[int, list[Step]] = {}
    for step in flow.steps.values():
        instruction = step.instruction
        if step.target is None or step.role in (Role.CALLS, Role.JUMPS, Role.BRANCHES):
            continue
        if instruction.op0_kind == OpKind.MEMORY and instruction.mnemonic != Mnemonic.CMP:
            for offset in range(MemorySizeExt.size(instruction.memory_size)):
                found.setdefault(step.target + offset, []).append(step)
    return found
