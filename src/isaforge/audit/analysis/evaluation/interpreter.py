"""Following one function's branches, and noting which CPUs come to each of its blocks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from heapq import heappop, heappush
from operator import and_
from typing import NamedTuple, Protocol

from iced_x86 import FlowControl

from isaforge.audit.analysis import thresholds
from isaforge.audit.analysis.evaluation import values as v
from isaforge.audit.analysis.evaluation.blocks import ENDS_A_BLOCK, Blocks
from isaforge.audit.analysis.evaluation.instructions import assume, condition
from isaforge.audit.analysis.evaluation.state import RSP, State
from isaforge.audit.analysis.evaluation.values import Condition, Lanes, Value
from isaforge.audit.analysis.evaluation.vectors import execute
from isaforge.binary.decoding.forms import ANY_FEATURE, ASKS_CPU, Role
from isaforge.binary.flow import Step

# What costs about as much as one instruction.
_BLOCKS_TO_A_STEP = 16
_WORDS_TO_A_STEP = 24


class Use(NamedTuple):
    """Code that some CPUs come to, and the branches on answers that lead there."""

    node: int
    step: Step | None
    """One instruction of the function `node`. Without it, `node` is called or chosen as a whole."""
    lanes: Lanes
    gates: frozenset[Lanes] = frozenset()
    """For each branch on an answer that leads here, the lanes that it lets by."""
    doubted: Lanes = 0
    """Those of the `lanes` that come here only if an answer that is not known sends them."""
    sent: Lanes = 0
    """Those that a branch on an answer leaves no other way."""

    def behind(self, gates: Iterable[Lanes], doubted: Lanes = 0) -> Use:
        return self._replace(gates=self.gates.union(gates), doubted=self.doubted | doubted)


class Surroundings(Protocol):
    def spend(self, steps: int) -> None: ...
    def ask(self, state: State, step: Step) -> None: ...
    def call(self, state: State, target: Value, call: CallSite) -> State | None: ...


@dataclass
class CallSite:
    """What was learnt of one call."""

    uses: list[Use] = field(default_factory=list)
    passes_answer: bool = False


@dataclass
class Trace:
    returned: State | None
    uses: list[Use]
    independent: set[int]
    """The addresses of the instructions that run whatever the CPU is."""
    gates: frozenset[Lanes]


class Interpreter:
    def __init__(self, function: int, blocks: Blocks, surroundings: Surroundings) -> None:
        self._function, self._blocks, self._surroundings = function, blocks, surroundings
        self._pending: dict[int, State] = {}
        self._queue: list[tuple[int, int]] = []
        self._history: dict[int, State] = {}
        self._visits: Counter[int] = Counter()
        self._live: dict[int, Lanes] = {}
        self._ways: dict[int, dict[int, Lanes]] = {}
        """For each block that branches on an answer, the lanes that go each way."""
        self._undecided: dict[int, Lanes] = {}
        self._forks: set[int] = set()
        """The blocks from which some lane has gone both ways."""
        self._calls: dict[int, CallSite] = {}
        self._dead_ends: set[int] = set()
        self._returned: State | None = None

    def run(self, state: State) -> Trace:
        self._entering, self._stack = state.lanes, state.registers[RSP]
        self._go(self._blocks.start, state)
        while self._queue:
            _, block = heappop(self._queue)
            if settled := self._settle(block, self._pending.pop(block)):
                self._run_block(block, self._blocks.steps[block], settled)
        return self._trace()

    def _settle(self, block: int, state: State) -> State | None:
        """A loop is unrolled while its branches are decided, and otherwise run to a fixed point."""
        self._visits[block] += 1
        if earlier := self._history.get(block):
            fresh = state.fresh
            if not earlier.merge(state, widen=True):
                return None
            state = earlier.copy(state.lanes)
            state.fresh = fresh
        elif self._visits[block] > thresholds.LOOP_TURNS or block in self._forks:
            self._history[block] = state.copy(state.lanes)
        return state

    def _run_block(self, block: int, steps: list[Step], state: State) -> None:
        self._surroundings.spend(len(steps) + len(state.memory) // _WORDS_TO_A_STEP)
        self._live[block] = self._live.get(block, 0) | state.lanes
        for step in steps:
            if step.role == Role.CALLS:
                after = self._call(state, step, self._target(state, step))
                if after is None:
                    self._dead_ends.add(block)
                    return
                state = after
            elif step.traits & ASKS_CPU:
                self._surroundings.ask(state, step)
            elif step.role not in ENDS_A_BLOCK:
                execute(state, step.instruction)
        last = steps[-1]
        if last.role == Role.BRANCHES:
            self._branch(block, last, state)
        elif last.role == Role.JUMPS:
            self._jump(block, last, state)
        elif last.instruction.flow_control == FlowControl.RETURN:
            self._return(state)
        elif last.role not in ENDS_A_BLOCK:
            self._go(last.instruction.next_ip, state)

    def _branch(self, block: int, step: Step, state: State) -> None:
        if step.instruction.is_jcc_short_or_near:
            holds, fails, is_answer = condition(state.flags, step.instruction.condition_code)
        else:
            holds, fails, is_answer = Condition(v.ALL, v.ALL, is_answer=False)
        ways = {step.instruction.next_ip: fails & state.lanes}
        if step.target is not None:
            ways[step.target] = ways.get(step.target, 0) | holds & state.lanes
        self._note(block, state, ways, holds & fails & state.lanes, is_answer=is_answer)
        for way, lanes in ways.items():
            if lanes and (way != step.target or way in self._blocks.steps):
                onward = state.copy(lanes)
                if not is_answer and holds & fails and len(steps := self._blocks.steps[block]) > 1:
                    assume(onward, steps[-2].instruction, step.instruction, way == step.target)
                self._go(way, onward)
            elif lanes:
                self._leave(state.copy(lanes), step, self._target(state, step))

    def _jump(self, block: int, step: Step, state: State) -> None:
        if step.target in self._blocks.steps:
            self._go(step.target, state)
            return
        target, cases = self._target(state, step), self._blocks.successors[block]
        found = target.cases(state.lanes)
        inside = {
            at - state.bias: lanes
            for at, lanes in found.items()
            if at is not None and at - state.bias in self._blocks.flow.steps
        }
        lost = found.get(None, 0) if cases else 0
        ways = {case: lost | inside.get(case, 0) for case in [*cases, *inside]}
        self._surroundings.spend(len(cases) * (1 + len(state.memory) // _WORDS_TO_A_STEP))
        if cases or inside:
            self._note(block, state, ways, lost, is_answer=bool(target.taint))
        for way, lanes in ways.items():
            if lanes:
                self._go(way, state.copy(lanes))
        if outside := state.lanes - sum(inside.values()):
            self._leave(state.copy(outside), step, target)

    def _note(
        self, block: int, state: State, ways: dict[int, Lanes], lost: Lanes, *, is_answer: bool
    ) -> None:
        if lost:
            self._forks.add(block)
        if is_answer:
            known = self._ways.setdefault(block, {})
            for way, lanes in ways.items():
                known[way] = known.get(way, 0) | lanes
            self._undecided[block] = self._undecided.get(block, 0) | lost
            state.in_doubt |= bool(lost)

    def _go(self, address: int, state: State) -> None:
        if address in self._pending:
            self._pending[address].merge(state)
        elif address in self._blocks.rank:
            self._pending[address] = state
            heappush(self._queue, (self._blocks.rank[address], address))
        elif address in self._blocks.flow.steps:  # a case of a switch that another runs into
            self._run_block(self._blocks.holding[address], self._blocks.run_from(address), state)

    def _leave(self, state: State, step: Step, target: Value) -> None:
        """A jump out is a last call or, with the frame still up, the way to a rare error."""
        is_last_call = state.registers[RSP] == self._stack
        after = self._call(state, step, target)
        self._return(after if is_last_call else None)

    def _call(self, state: State, step: Step, target: Value) -> State | None:
        site = self._calls.setdefault(step.address, CallSite())
        return self._surroundings.call(state, target, site)

    def _return(self, state: State | None) -> None:
        if state and self._returned:
            self._returned.merge(state)
        elif state:
            self._returned = state

    def _target(self, state: State, step: Step) -> Value:
        if step.target is not None and not step.instruction.is_ip_rel_memory_operand:
            return v.constant(step.target + state.bias)
        return state.read(step.instruction, 0)

    def _trace(self) -> Trace:
        blocks = self._blocks
        gates: dict[int, set[Lanes]] = {}
        doubted: dict[int, Lanes] = {}
        sent: dict[int, Lanes] = {}
        inevitable = blocks.inevitable(self._dead_ends) if self._ways else {}
        for block, ways in self._ways.items():
            for lanes in set(ways.values()):
                taken = [way for way in ways if ways[way] == lanes]
                region = blocks.controlled(block, taken, inevitable)
                self._surroundings.spend(len(region) // _BLOCKS_TO_A_STEP)
                ahead = reduce(and_, (inevitable.get(way, 0) for way in taken))
                for each in region:
                    if ahead > 0 and ahead >> blocks.rank[each] & 1:
                        sent[each] = sent.get(each, 0) | lanes
                    doubted[each] = doubted.get(each, 0) | self._undecided[block]
                    gates.setdefault(each, set()).update([lanes] if lanes else [])
        taken_by = frozenset(lanes for ways in self._ways.values() for lanes in ways.values())
        trace = Trace(self._returned, [], set(), taken_by)
        for block, live in self._live.items():
            unsure, passed = doubted.get(block, 0), frozenset(gates.get(block, ()))
            is_independent = live == self._entering and block not in gates
            for step in blocks.steps[block]:
                site = self._calls.get(step.address)
                uses = [Use(self._function, step, live)] if step.traits & ANY_FEATURE else []
                for use in uses + site.uses if site else uses:
                    # A use with gates of its own comes from inside a call.
                    is_here = not use.gates and (use.step is None or use.step is step)
                    placed = use._replace(sent=sent.get(block, 0)) if is_here else use
                    trace.uses.append(placed.behind(passed, unsure))
                if is_independent and not (site and site.passes_answer):
                    trace.independent.add(step.address)
        return trace
