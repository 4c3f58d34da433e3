"""A call as its caller sees it: the arguments, and what may have changed when it returns."""

from __future__ import annotations

from isaforge.audit.analysis.cpu_checks import CpuChecks
from isaforge.audit.analysis.evaluation.state import (
    HEAP,
    NO_FLAGS,
    R8,
    R9,
    RAX,
    RCX,
    RDI,
    RDX,
    RSI,
    STACK,
    XMM0,
    State,
)
from isaforge.audit.analysis.evaluation.values import UNKNOWN, UNKNOWN_ANSWER, Value
from isaforge.audit.analysis.evaluation.variables import Variables

_SYSTEM_V, _WINDOWS = (RDI, RSI, RDX, RCX, R8, R9), (RCX, RDX, R8, R9)
_REACH_OF_A_POINTER = 64
"""How many bytes a function that is not followed is taken to use of what it is pointed at."""


class Convention:
    def __init__(self, checks: CpuChecks, variables: Variables) -> None:
        self._checks, self._variables = checks, variables
        self._places = _WINDOWS if checks.program.image.format == "PE" else _SYSTEM_V

    def registers(self, state: State) -> list[Value]:
        """All that can hold an argument, in order."""
        return [state.registers[place] for place in self._places]

    def arguments(self, state: State) -> list[Value]:
        """Those of the registers that were set for this call."""
        return [state.registers[place] for place in self._places if state.fresh >> place & 1]

    def pointers(self, state: State) -> list[int]:
        """The arguments that point at memory which can be written."""
        numbers = (each.number(state.lanes) or 0 for each in self.arguments(state))
        holds = self._variables.holds
        return [at for at in numbers if at in STACK or at in HEAP or holds(at - state.bias)]

    def passes_answer(self, state: State) -> bool:
        node_at = self._checks.program.graph.node_at
        return any(each.taint for each in self.arguments(state)) or any(
            state.memory.get(at, UNKNOWN).taint or node_at(at - state.bias) in self._checks.answers
            for pointer in self.pointers(state)
            for at in _words_at(pointer)
        )

    def returning(self, state: State, first: Value, second: Value = UNKNOWN) -> State:
        """Other registers stay as they are: a compiler uses them only if it knows that they do."""
        state.registers[RAX], state.registers[XMM0] = first, UNKNOWN
        if second is not UNKNOWN or state.fresh >> RDX & 1:
            state.registers[RDX] = second
        state.flags, state.fresh = NO_FLAGS, 0
        return state

    def unseen(self, state: State, *, may_answer: bool) -> State:
        """Return from a function that was not followed, and may have used its pointers."""
        for pointer in self.pointers(state):
            for at in _words_at(pointer):
                if may_answer:
                    state.memory[at] = UNKNOWN_ANSWER
                elif at in state.memory and not state.memory[at].taint:
                    state.memory[at] = UNKNOWN
        result = UNKNOWN_ANSWER if may_answer else UNKNOWN
        return self.returning(state, result, result)


def _words_at(pointer: int) -> range:
    return range(pointer - pointer % 8, pointer + _REACH_OF_A_POINTER, 8)
