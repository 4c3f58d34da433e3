"""One evaluation of a guard: which of its calls are followed, and what the others may do."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING

from iced_x86 import Mnemonic, Register

from isaforge.audit.analysis import thresholds
from isaforge.audit.analysis.evaluation import library, values as v
from isaforge.audit.analysis.evaluation.instructions import push
from isaforge.audit.analysis.evaluation.interpreter import CallSite, Interpreter, Trace, Use
from isaforge.audit.analysis.evaluation.state import (
    HEAP,
    KEPT_BY_CALLS,
    RAX,
    RBX,
    RCX,
    RDX,
    RSP,
    STACK,
    State,
)
from isaforge.audit.analysis.evaluation.values import ALL, UNKNOWN, UNKNOWN_ANSWER, Value
from isaforge.audit.analysis.evaluation.variables import IMPORTS
from isaforge.audit.analysis.names import tells_of_the_cpu
from isaforge.binary.decoding.forms import Edge
from isaforge.binary.flow import Step

if TYPE_CHECKING:
    from isaforge.audit.analysis.evaluation.evaluator import Evaluator

_OBJECT_SPACING = 1 << 24


class TooLongError(Exception):
    """An evaluation has used up its steps."""


class Run:
    """The variables at `first_time` hold their initial values, as on a first call.

    A run that is `alone` waits for no other evaluation, and follows only the calls to probes.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        root: int,
        first_time: Collection[int] = (),
        *,
        alone: bool = False,
    ) -> None:
        self._alone = alone
        self._evaluator, self._root, self._first_time = evaluator, root, first_time
        self._program, self._checks = evaluator.program, evaluator.checks
        self._graph, self._variables = self._program.graph, evaluator.variables
        self._bias = self._variables.bias
        self._convention = evaluator.convention
        self._stack = [root]
        self._steps = self._objects = 0
        self.read: dict[int, Value] = {}
        """The words of the file's data that were looked at, as they were found."""

    def trace(self) -> Trace:
        state = State(self._background, self._bias)
        return Interpreter(self._root, self._evaluator.blocks(self._root), self).run(state)

    def spend(self, steps: int) -> None:
        self._steps += steps
        if not self._evaluator.afford(steps) or self._steps > thresholds.STEPS_A_GUARD:
            self._evaluator.too_long.update(self._stack[1:2])
            raise TooLongError

    def ask(self, state: State, step: Step) -> None:
        processors = self._evaluator.processors
        if step.instruction.mnemonic == Mnemonic.XGETBV:
            state.registers[RAX], state.registers[RDX] = processors.enabled_state, v.ZERO
            return
        leaf, subleaf = state.register(Register.EAX), state.register(Register.ECX)

        part = subleaf.number(state.lanes)
        for register, place in enumerate((RAX, RBX, RCX, RDX)):
            found = v.for_each_case(leaf, state.lanes, partial(processors.cpuid, register, part))
            state.registers[place] = v.masked(found._replace(taint=v.WORD), 0xFFFF_FFFF)
            state.fresh &= ~(1 << place)

    def call(self, state: State, target: Value, call: CallSite) -> State | None:
        call.passes_answer |= bool(target.taint)
        cases = target.cases(state.lanes)
        result = None
        for address, lanes in cases.items():
            known = len(call.uses)
            after = self._call(state.copy(lanes) if len(cases) > 1 else state, address, call)
            if target.taint:
                call.uses[known:] = [use.behind({lanes}) for use in call.uses[known:]]
            if after and result:
                result.merge(after)
            result = result or after
        return result

    def _call(self, state: State, address: int | None, call: CallSite) -> State | None:
        program = self._program
        address = None if address is None else (address - self._bias) % IMPORTS
        node = None if address is None else self._graph.node_at(address)
        node = None if node is None else program.through_stubs(node)
        if node is None or node in program.resolvers:
            return self._skip(state, call)
        if not self._graph.is_function(node):
            return self._call_import(state, self._graph.address(node), call)
        call.uses.append(Use(node, None, state.lanes))
        if self._alone:
            is_followed = node in self._checks.probes and self._can_follow(node)
            return self._follow(state, node, call) if is_followed else self._skip(state, call)
        if self._is_check(node):
            if self._needs_context(state, node) and self._can_follow(node):
                return self._follow(state, node, call)
            return self._recall(state, node, call)
        if program.is_kernel(node):
            return self._convention.unseen(state, may_answer=False)
        if self._may_matter(state, node) and self._can_follow(node):
            return self._follow(state, node, call)
        return self._skip(state, call)

    def _call_import(self, state: State, slot: int, call: CallSite) -> State | None:
        name, convention = self._program.image.imports.get(slot, ""), self._convention
        arguments = convention.registers(state)
        if library.NEVER_RETURNS.fullmatch(name):
            return None
        if name in library.CALLS_ONCE:
            state.fresh = 0
            after = self.call(state, arguments[1], call)
            return after and convention.returning(after, v.ZERO)
        reads_cpuinfo = self._stack[-1] in self._checks.cpuinfo_readers
        if result := self._result_of(name, state, arguments, reads_cpuinfo=reads_cpuinfo):
            return convention.returning(state, result)
        if name in self._evaluator.answers:
            after = convention.unseen(state, may_answer=True)
            return convention.returning(after, self._evaluator.answers[name])
        if reads_cpuinfo or tells_of_the_cpu(name):
            state.leaked |= any(each.unknown for each in convention.arguments(state))
            return convention.unseen(state, may_answer=True)
        return self._skip(state, call)

    def _result_of(
        self, name: str, state: State, arguments: list[Value], *, reads_cpuinfo: bool
    ) -> Value | None:
        """What a well-known function returns."""
        processors = self._evaluator.processors
        if name in library.ALLOCATES:
            self._objects += 1
            return v.constant(HEAP.start + self._objects * _OBJECT_SPACING)
        if name == "IsProcessorFeaturePresent":
            return library.windows_feature(state, arguments[0], processors)
        if name == "__x86_get_cpuid_feature_leaf":
            return library.glibc_leaf(state, arguments[0], processors)
        if reads_cpuinfo and name == "strstr":
            return library.found_in_cpuinfo(state, arguments[1], processors)
        is_modelled = name in library.MODELS and not reads_cpuinfo
        return library.MODELS[name](state, arguments) if is_modelled else None

    def _is_check(self, function: int) -> bool:
        checks = self._checks
        if function in checks.reporters or function in checks.probes:
            return True
        if function in checks.asking:
            return self._graph.size(function) <= thresholds.HELPER_SIZE
        return function in checks.guards and self._graph.size(function) <= thresholds.REPORTER_SIZE

    def _needs_context(self, state: State, function: int) -> bool:
        """Whether a check may act otherwise here than when it is evaluated alone."""
        arguments = self._convention.arguments(state)
        is_short = self._graph.size(function) <= thresholds.HELPER_SIZE
        return (
            any(each.taint or (is_short and not each.unknown) for each in arguments)
            or bool(self._convention.pointers(state))
            or any(value.taint and 0 < at < HEAP.start for at, value in state.memory.items())
            or (is_short and self._fills_an_object(function))
        )

    def _fills_an_object(self, function: int) -> bool:
        known = self._evaluator.evaluate(function)
        return known is not None and not known.writes.is_whole

    def _may_matter(self, state: State, function: int) -> bool:
        """Whether a short helper may pass an answer on, or act on the branch that led to it."""
        if self._graph.size(function) > thresholds.HELPER_SIZE:
            return False
        if self._convention.passes_answer(state):
            return True
        pointers, graph = self._convention.pointers(state), self._graph
        if state.lanes == ALL:
            return self._root in self._checks.probes and bool(pointers)
        is_told = any(not each.unknown for each in self._convention.arguments(state))
        return is_told or bool(graph.targets(function, Edge.WRITE, Edge.ADDRESS))

    def _can_follow(self, function: int) -> bool:
        is_new = function not in self._stack and function not in self._evaluator.too_long
        return is_new and len(self._stack) <= thresholds.CALLS_FOLLOWED

    def _follow(self, state: State, function: int, call: CallSite) -> State | None:
        call.passes_answer |= self._convention.passes_answer(state)
        before, in_doubt = state.registers.copy(), state.in_doubt
        blocks = self._evaluator.blocks(function)
        push(state, UNKNOWN)
        self._stack.append(function)
        trace = Interpreter(function, blocks, self).run(state)
        self._stack.pop()
        call.uses += trace.uses
        if after := trace.returned:
            for place in KEPT_BY_CALLS:
                after.registers[place] = before[place]
            top = before[RSP].number(after.lanes) or STACK.start
            after.memory = {at: x for at, x in after.memory.items() if not STACK.start <= at < top}
            after.fresh, after.in_doubt = 0, in_doubt
        return after

    def _recall(self, state: State, function: int, call: CallSite) -> State | None:
        """Use what a check does when it is evaluated alone."""
        call.passes_answer |= self._convention.passes_answer(state)
        known = self._evaluator.evaluate(function)
        if known is None:
            state.leaked = True
            return self._convention.unseen(state, may_answer=True)
        state.leaked |= not known.writes.is_whole
        for address, value in known.writes.words.items():
            if value.taint:
                self.read[address] = value
                state.memory.pop(address, None)
        return self._convention.returning(state, *known.results)

    def _skip(self, state: State, call: CallSite) -> State:
        """Pass over a call, which may keep or return any answer that it can get at."""
        is_given = self._convention.passes_answer(state)
        call.passes_answer |= is_given or state.leaked
        state.leaked |= is_given
        self._convention.unseen(state, may_answer=is_given)
        return self._convention.returning(state, UNKNOWN_ANSWER) if state.leaked else state

    def _background(self, address: int) -> Value:
        own = address - self._bias
        if own < 0 or address >= HEAP.start:
            return UNKNOWN
        if own >= IMPORTS:
            return self._evaluator.imported_variable(own - IMPORTS)
        if address not in self.read:
            is_unknown = self._alone and self._variables.holds(own)
            word = UNKNOWN if is_unknown else self._variables.word(own, self._root)
            if address in self._first_time:
                word = v.inserted(self._variables.initial(own), word, word.taint)
            self.read[address] = word
        return self.read[address]
