"""A function cut into straight runs of instructions, and which of them a branch controls."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property

from iced_x86 import FlowControl

from isaforge.binary.decoding.forms import Role
from isaforge.binary.flow import Flow, Step, closure

ENDS_A_BLOCK = (Role.BRANCHES, Role.JUMPS, Role.STOPS, Role.INVALID)
_EVERY_BLOCK = -1


class Blocks:
    """A block is named by the address of its first instruction."""

    def __init__(self, flow: Flow, start: int) -> None:
        self.flow, self.start = flow, start
        ends = (address for address, step in flow.steps.items() if step.role in ENDS_A_BLOCK)
        self._leaders = {start}.union(*(flow.successors[address] for address in ends))
        self.steps = {each: self.run_from(each) for each in self._leaders if each in flow.steps}
        self.successors = {
            block: [each for each in flow.successors[steps[-1].address] if each in self.steps]
            for block, steps in self.steps.items()
        }
        self.rank = {block: rank for rank, block in enumerate(reversed(self._postorder()))}
        """Lower for a block than for those that it leads to, except around a loop."""

    def run_from(self, address: int) -> list[Step]:
        steps, found = self.flow.steps, []
        while True:
            found.append(step := steps[address])
            address = step.instruction.next_ip
            if step.role in ENDS_A_BLOCK or address in self._leaders or address not in steps:
                return found

    @cached_property
    def holding(self) -> dict[int, int]:
        """For each instruction's address, its block."""
        return {step.address: block for block, steps in self.steps.items() for step in steps}

    def inevitable(self, dead_ends: Collection[int]) -> dict[int, int]:
        """For each block, a bit (by rank) for each block on every way from it to a return."""
        found = dict.fromkeys(self.rank, _EVERY_BLOCK)
        changed = True
        while changed:
            changed = False
            for block, rank in reversed(self.rank.items()):
                common = 0 if self._leaves(block) else _EVERY_BLOCK
                for each in self.successors[block]:
                    common &= found[each]
                if block not in dead_ends and found[block] != common | 1 << rank:
                    found[block], changed = common | 1 << rank, True
        return found

    def controlled(self, block: int, ways: list[int], inevitable: dict[int, int]) -> set[int]:
        """The blocks that can run because the branch that ends `block` goes one of these ways."""
        pending = [way for way in ways if way in self.rank]
        if any(inevitable[each] == _EVERY_BLOCK for each in self.successors[block]):
            return closure(pending, self.successors.get)  # one way is a refusal
        meeting = inevitable[block] & ~(1 << self.rank[block])
        found = set()
        while pending:
            each = pending.pop()
            if each not in found and not meeting >> self.rank[each] & 1:
                found.add(each)
                pending += self.successors[each]
        return found

    def _leaves(self, block: int) -> bool:
        last = self.steps[block][-1]
        if last.role in (Role.JUMPS, Role.BRANCHES):
            return last.target not in self.steps and (
                bool(last.target) or not self.successors[block]
            )
        return last.instruction.flow_control == FlowControl.RETURN

    def _postorder(self) -> list[int]:
        order, seen = [], {self.start}
        stack = [(self.start, sorted(self.successors[self.start]))]
        while stack:
            _, remaining = stack[-1]
            if not remaining:
                order.append(stack.pop()[0])
            elif (following := remaining.pop()) not in seen:
                seen.add(following)
                stack.append((following, sorted(self.successors[following])))
        return order
