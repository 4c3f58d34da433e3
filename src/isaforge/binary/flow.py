"""The flow of control inside one function, for the few functions that a verdict turns on."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple, TypeVar

import iced_x86 as iced

from isaforge.binary.decoding.forms import DECODER_OPTIONS, Role, form_of, target_of
from isaforge.binary.image import Image

_LONGEST_INSTRUCTION = 15
_OUTSIDE = -1
_WIDE_0 = frozenset({iced.Register.YMM0, iced.Register.ZMM0})
_VECTOR_0 = _WIDE_0 | {iced.Register.XMM0}
_TO_A_TARGET = (Role.BRANCHES, Role.JUMPS)
_ENDS = (Role.JUMPS, Role.STOPS, Role.INVALID)

_T = TypeVar("_T")


class Step(NamedTuple):
    """One instruction."""

    address: int
    traits: int
    role: Role
    target: int | None
    """Where it branches to, or the memory that it names relative to itself."""
    instruction: iced.Instruction


class Flow:
    """A function's instructions, found by following its branches, so never its data."""

    def __init__(self, image: Image, address: int, end: int) -> None:
        self._start, self._end = address, end
        self._code = image.code_at(address, end - address + _LONGEST_INSTRUCTION)
        self._decoder = iced.Decoder(64, self._code, DECODER_OPTIONS)
        self.steps: dict[int, Step] = {}
        self.successors: dict[int, list[int]] = {}
        self._follow([address])
        self._switches = self.where(lambda step: step.role == Role.JUMPS and step.target is None)
        if self._switches:
            self._add_switch_cases()

    def where(self, wanted: Callable[[Step], object]) -> list[Step]:
        return sorted(filter(wanted, self.steps.values()), key=attrgetter("address"))

    def after(self, steps: Iterable[Step]) -> set[int]:
        """The addresses of the instructions that can run after one of these."""
        following = [each for step in steps for each in self.successors[step.address]]
        return closure(following, self.successors.get)

    def before(self, address: int) -> list[Step] | None:
        """The instructions that can run just before this one, or None for the function's first."""
        if address == self._start:
            return None
        return [self.steps[each] for each in self._predecessors.get(address, ())]

    def bypass(self, steps: Collection[Step]) -> list[Step] | None:
        """What can run instead of any of `steps`, or None if one of them is bound to run."""
        if self.must_run(steps):
            return None
        around = closure([self._start], self._successors_without(steps).get)
        leading = closure((step.address for step in steps), self._predecessors.get)
        return [self.steps[at] for at in sorted(around - leading) if at in self.steps]

    def must_run(self, steps: Collection[Step]) -> bool:
        """Whether there is no way out of the function but by one of `steps`."""
        onward = self._successors_without(steps)
        seen, pending = {self._start}, [self._start]
        while pending:
            address = pending.pop()
            if address not in onward:
                return False
            for each in onward[address]:
                if each not in seen:
                    seen.add(each)
                    pending.append(each)
        return True

    def unknown_instructions(self) -> list[Step]:
        """Undecodable bytes that are surely code, not what follows a call that never returns."""
        onward = {
            address: successors
            for address, successors in self.successors.items()
            if _OUTSIDE not in successors and not self._may_not_return(self.steps[address])
        }
        sure = closure([self._start], onward.get)
        return self.where(lambda step: step.instruction.is_invalid and step.address in sure)

    def passes_wide_vectors(self) -> bool:
        """Whether it takes or returns a value in YMM0 or ZMM0, as only AVX code could ask it to."""
        named = [(step, _registers(step.instruction)) for step in self.where(lambda s: s.traits)]
        first_register = [(step, names) for step, names in named if _VECTOR_0.intersection(names)]
        if not first_register:
            return False
        (first, on_entry), (_, on_return) = first_register[0], first_register[-1]
        zeroes = first.instruction.op_count == 3 and on_entry[1] == on_entry[2]
        takes = not zeroes and any(each in _WIDE_0 for each in on_entry[1:])
        clears = any(step.instruction.mnemonic == iced.Mnemonic.VZEROUPPER for step, _ in named)
        return takes or (on_return[0] in _WIDE_0 and not clears)

    def _successors_without(self, steps: Iterable[Step]) -> dict[int, list[int]]:
        # A conditional jump to another function is reached, but may not be taken.
        return self.successors | {
            step.address: [step.instruction.next_ip] if step.role == Role.BRANCHES else []
            for step in steps
        }

    def _may_not_return(self, step: Step) -> bool:
        """A call that padding follows, or in a function that may end with a table of cases."""
        following = step.instruction.next_ip - self._start
        is_padding = self._code[following : following + 1] in (b"\x00", b"\x66", b"\x90", b"\x0f")
        return step.role == Role.CALLS and (is_padding or bool(self._switches))

    @cached_property
    def _predecessors(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for address, successors in self.successors.items():
            for successor in successors:
                found.setdefault(successor, []).append(address)
        return found

    def _follow(self, pending: list[int]) -> None:
        steps, decoder, start, end = self.steps, self._decoder, self._start, self._end
        while pending:
            address = pending.pop()
            if start <= address < end:
                decoder.position, decoder.ip = address - start, address
            while address not in steps and start <= address < end:
                instruction = decoder.decode()
                traits, role = form_of(instruction)
                target, following = target_of(instruction), instruction.next_ip
                steps[address] = Step(address, traits, role, target, instruction)
                successors = [] if role in _ENDS else [following]
                if target is not None and role in _TO_A_TARGET:
                    successors.append(target)
                    pending.append(target)
                self.successors[address] = successors or [_OUTSIDE]
                address = _OUTSIDE if role in _ENDS else following

    def _add_switch_cases(self) -> None:
        """A jump through a register may lead to any code that nothing else leads to."""
        cases = []
        address = self._start
        while address < self._end:
            if address not in self.steps:
                cases.append(address)
                self._follow([address])
            if self.steps[address].role == Role.INVALID:
                break
            address = self.steps[address].instruction.next_ip
        for jump in self._switches:
            self.successors[jump.address] = [_OUTSIDE, *cases]


def _registers(instruction: iced.Instruction) -> list[int]:
    return [instruction.op_register(index) for index in range(instruction.op_count)]


def closure(starts: Iterable[_T], after: Callable[[_T], Iterable[_T] | None]) -> set[_T]:
    pending = list(seen := set(starts))
    while pending:
        for each in after(pending.pop()) or ():
            if each not in seen:
                seen.add(each)
                pending.append(each)
    return seen
