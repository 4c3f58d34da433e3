"""The flow of control inside one function, for the few functions that a verdict turns on."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import iced_x86 as iced

from isaforge.binary.forms import DECODER_OPTIONS, Role, form_of, target_of


@dataclass(frozen=True, slots=True)
class Step:
    """One instruction."""

    address: int
    traits: int
    role: Role
    target: int | None
    """Where it branches to, or the memory that it names relative to itself."""
    instruction: iced.Instruction


class Flow:
    """A function's instructions, found by following its branches, so never its data."""

    def __init__(self, code: bytes, address: int) -> None:
        self._code, self._start, self._end = code, address, address + len(code)
        self._decoder = iced.Decoder(64, code, DECODER_OPTIONS)
        self.steps: dict[int, Step] = {}
        self._successors: dict[int, list[int]] = {}
        self._follow([address])
        self._add_switch_cases()

    def after(self, addresses: Iterable[int]) -> set[int]:
        """The instructions that can run after one of these."""
        seen: set[int] = set()
        pending = [each for address in addresses for each in self._successors[address]]
        while pending:
            address = pending.pop()
            if address not in seen and address in self.steps:
                seen.add(address)
                pending += self._successors[address]
        return seen

    @cached_property
    def unavoidable(self) -> set[int]:
        """The instructions that run whichever way the branches go."""
        path = self._shortest_way_out()
        place = {address: index for index, address in enumerate(path)}
        found, seen, furthest = set(), set(), 0
        for index, address in enumerate(path):
            if furthest <= index:
                found.add(address)
            pending = list(self._successors[address])
            while pending:  # how far along the path do the detours from here lead?
                detour = pending.pop()
                if detour in place:
                    furthest = max(furthest, place[detour])
                elif detour not in self.steps:
                    furthest = len(path)
                elif detour not in seen:
                    seen.add(detour)
                    pending += self._successors[detour]
        return found

    def first(self, wanted: Callable[[Step], object]) -> Step | None:
        return next((self.steps[at] for at in sorted(self.steps) if wanted(self.steps[at])), None)

    def _shortest_way_out(self) -> list[int]:
        if self._start not in self.steps:
            return []
        came_from = {self._start: self._start}
        queue = [self._start]
        for last in queue:
            if any(each not in self.steps for each in self._successors[last]):
                break
            for each in self._successors[last]:
                if each not in came_from:
                    came_from[each] = last
                    queue.append(each)
        path = [last]
        while path[-1] != self._start:
            path.append(came_from[path[-1]])
        return path[::-1]

    def _follow(self, pending: list[int]) -> None:
        while pending:
            address = pending.pop()
            if address in self.steps or not self._start <= address < self._end:
                continue
            self._decoder.position, self._decoder.ip = address - self._start, address
            instruction = self._decoder.decode()
            traits, role = form_of(instruction)
            target = target_of(instruction)
            self.steps[address] = Step(address, traits, role, target, instruction)
            successors = [] if role in _ENDS else [instruction.next_ip]
            if role in (Role.BRANCHES, Role.JUMPS) and target is not None:
                successors.append(target)
            self._successors[address] = successors or [_OUTSIDE]
            pending += successors

    def _add_switch_cases(self) -> None:
        """A jump through a register may lead to any code that nothing else leads to."""
        jumps = [s for s in self.steps.values() if s.role == Role.JUMPS and s.target is None]
        cases = []
        address = self._start
        while jumps and address < self._end:
            if address not in self.steps:
                cases.append(address)
                self._follow([address])
            if self.steps[address].role == Role.INVALID:
                break
            address = self.steps[address].instruction.next_ip
        for jump in jumps:
            self._successors[jump.address] = [_OUTSIDE, *cases]


_OUTSIDE = -1
_ENDS = (Role.JUMPS, Role.STOPS, Role.INVALID)
