"""What a file's data holds when a guard comes to read it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

from isaforge.audit.analysis import thresholds
from isaforge.audit.analysis.cpu_checks import CpuChecks
from isaforge.audit.analysis.evaluation import values as v
from isaforge.audit.analysis.evaluation.state import MASKS
from isaforge.audit.analysis.evaluation.values import UNKNOWN, UNKNOWN_ANSWER, Value
from isaforge.audit.analysis.program import Program
from isaforge.binary.decoding.forms import Edge

IMPORTS = 0x4000_0000_0000
"""Added to the address of its slot, this makes up an address for what another library defines."""
_BIAS = 0x1000_0000_0000
_WIDEST_STORE = 32


@dataclass(frozen=True)
class Writes:
    """What a function leaves in variables."""

    words: Mapping[int, Value]
    is_whole: bool
    """False if it may also have put an answer somewhere that could not be followed."""


class Variables:
    """A variable that a guard sets holds what the guard leaves there. Others are mostly unknown.

    Addresses are the file's own, but the values of pointers include `bias`.
    """

    def __init__(
        self, program: Program, checks: CpuChecks, writes_of: Callable[[int], Writes | None]
    ) -> None:
        self._program, self._checks, self._writes_of = program, checks, writes_of
        self._graph, self._image = program.graph, program.image
        self.bias = 0 if self._image.kind == "executable" else _BIAS
        self._settled: dict[int, Value] = {}
        self._settling: set[int] = set()
        self._constructors = set(program.entries("constructor"))
        self._setters, self._called_by = cache(self._find_setters), cache(self._near_callees)
        self._takers = cache(self._find_takers)

    def holds(self, address: int) -> bool:
        return any(address in span for span in self._image.variables)

    def word(self, address: int, reader: int) -> Value:
        """The aligned word at an address, as the function `reader` finds it."""
        if address in self._image.imports:
            return v.constant(IMPORTS + address + self.bias)
        if not self.holds(address):
            return self.initial(address)
        cells = map(self._graph.address, self._graph.cells_between(address + 1, address + 8))
        word = UNKNOWN
        for start, end in pairwise([address, *cells, address + 8]):
            mask = MASKS[end - start] << 8 * (start - address)
            word = v.inserted(word, self._variable(start, mask, reader), mask)
        return word

    def initial(self, address: int) -> Value:
        """The word as the loader leaves it."""
        for cell in self._graph.cells_between(address, address + 1):
            for target in self._graph.targets(cell, Edge.POINTER):
                return v.constant(self._graph.address(target) + self.bias)
            at = self._slots.find(address.to_bytes(8, "little"))
            if at >= 0 and at % 8 == 0:
                return v.constant(self._image.pointers[at // 4 + 1] + self.bias)
        stored = self._image.bytes_at(address, 8)
        return (
            v.constant(int.from_bytes(stored, "little"))
            if stored or self.holds(address)
            else UNKNOWN
        )

    def _variable(self, start: int, mask: int, reader: int) -> Value:
        """A word, of which only the bits of `mask` matter: those of the variable at `start`."""
        if start in self._settled:
            return self._settled[start]
        address, cell = start - start % 8, self._graph.node_at(start)
        setters, is_own = self._setters(start), self._may_set(reader, start)
        if start in self._settling:
            return UNKNOWN if is_own else UNKNOWN_ANSWER
        if is_own:
            setters = [each for each in setters if self._may_come_first(each, reader, start)]
        is_answer = cell in self._checks.answers
        if setters and not is_answer and self._checks.asking.isdisjoint(setters):
            return UNKNOWN_ANSWER  # too far from any check to be worth the steps
        is_lost = len(setters) > thresholds.SETTERS_TRIED or not (setters or is_own)
        for setter in setters[: thresholds.SETTERS_TRIED]:
            self._settling.add(start)
            writes = self._writes_of(setter)
            self._settling.remove(start)
            is_lost |= not (writes and writes.is_whole)
            value = v.masked(
                writes.words.get(address + self.bias, UNKNOWN) if writes else UNKNOWN, mask
            )
            # The reader's own helper may need its arguments to do better.
            if value.taint and not (value.unknown and is_own and setter in self._called_by(reader)):
                # A bit that every CPU sets is an answer too.
                return self._settled.setdefault(start, value._replace(taint=mask))
        if is_answer and is_lost:
            return UNKNOWN_ANSWER
        if is_own and reader in self._constructors:
            return self.initial(address)
        value = self._default(address, mask, cell)
        return value if is_own else self._settled.setdefault(start, value)

    def _may_set(self, function: int, start: int) -> bool:
        setters = self._setters(start)
        if function in self._constructors and setters and self._called_by(function) >= set(setters):
            return True
        cells = self._graph.cells_between(start, start + 1)
        is_taker = function in self._checks.asking and any(
            function in self._takers(c) for c in cells
        )
        return function in setters or is_taker or self._writes_directly(function, start)

    def _writes_directly(self, function: int, start: int) -> bool:
        cells = self._graph.cells_between(start, start + 1)
        return any(function in self._graph.sources(cell, Edge.WRITE) for cell in cells)

    def _may_come_first(self, setter: int, reader: int, start: int) -> bool:
        """Whether a setter may have run apart from, and before, a reader that is a setter too."""
        if setter == reader or reader in self._called_by(setter):
            return False
        if setter in self._called_by(reader):
            return reader not in self._constructors and reader not in self._checks.probes
        is_able = reader in self._checks.asking and self._writes_directly(reader, start)
        return setter in self._constructors or not is_able

    def _default(self, address: int, mask: int, cell: int | None) -> Value:
        """A pointer that nothing sets is as it was, and so is a mask that lets everything by."""
        initial = self.initial(address)
        if cell is not None and self._graph.targets(cell, Edge.POINTER):
            return UNKNOWN if self._graph.sources(cell, Edge.WRITE) else initial
        is_full = mask.bit_count() >= 32 and v.masked(initial, mask) == v.constant(mask)
        return initial if is_full and self._checks.is_read_by_reporter(cell) else UNKNOWN

    def _find_setters(self, start: int) -> list[int]:
        """The guards that may set a variable, the likeliest first."""
        graph, checks, users = self._graph, self._checks, self._program.users
        covering = graph.cells_between(start - _WIDEST_STORE + 1, start + 1)[::-1]
        own = [each for cell in covering[:1] for each in graph.sources(cell, Edge.WRITE)]
        near = own or [each for cell in covering for each in graph.sources(cell, Edge.WRITE)]
        holders = graph.cells_between(start - thresholds.LARGEST_RECORD, start + 1)[::-1]
        takers = [each for cell in holders for each in self._takers(cell)]
        callers = set().union(*(users(writer, Edge.CALL) for writer in own[:8]))
        found = dict.fromkeys([
            *(each for each in own if each in checks.guards),
            *(each for each in takers if each in checks.probes),
            *(each for each in near if each in checks.guards),
            *(each for each in takers if each in checks.asking),
            *sorted(callers & checks.guards),
        ])  # fmt: skip
        first = list(found)[: 4 * thresholds.SETTERS_TRIED]
        helpers = set().union(*map(self._called_by, first))
        # A helper may need its arguments, so its callers come before it, unless it is cheap.
        return sorted(
            first,
            key=lambda f: (not checks.is_busy_probe(f), f in helpers, f not in self._constructors),
        )

    def _near_callees(self, function: int) -> set[int]:
        """What a function calls, directly or through one other that asks about the CPU."""

        def callees(caller: int) -> set[int]:
            return set(map(self._program.through_stubs, self._graph.targets(caller, Edge.CALL)))

        direct = callees(function)
        return direct.union(*map(callees, direct & self._checks.asking)) - {function}

    def _find_takers(self, cell: int) -> list[int]:
        """The functions that take a variable's address, directly or from a slot."""
        sources = self._graph.sources
        by_slot = [
            each for slot in sources(cell, Edge.POINTER) for each in sources(slot, Edge.READ)
        ]
        return [*sources(cell, Edge.ADDRESS), *by_slot]

    @cached_property
    def _slots(self) -> bytes:
        return self._image.pointers[::2].tobytes()
