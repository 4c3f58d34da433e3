"""Keeping a program's signal handlers through the faults that it must not notice.

A CPUID reaches the tracer as a fault. If the program has blocked or ignored that signal, the kernel
first unblocks it and resets its handler, so both have to be put back.
"""

from __future__ import annotations

import struct
from contextlib import suppress
from pathlib import Path
from signal import SIGBUS, SIGFPE, SIGILL, SIGSEGV
from typing import NamedTuple

from isaforge.tracing import ptrace
from isaforge.tracing.native.calls import Steps, below_stack, borrowed, call, finish
from isaforge.tracing.native.seccomp import Call
from isaforge.tracing.ptrace import Registers

_SIGACTION = struct.Struct("<4Q")
_DEFAULT, _IGNORE, _SA_RESETHAND = 0, 1, 0x80000000
_MASK_SIZE = 8
_FAULTS = (SIGILL, SIGSEGV, SIGBUS, SIGFPE)


class _Action(NamedTuple):
    """The kernel's struct sigaction."""

    handler: int = _DEFAULT
    flags: int = 0
    restorer: int = 0
    mask: int = 0


class Handlers:
    def __init__(self) -> None:
        self._actions: dict[int, dict[int, _Action]] = {}
        """By thread and by signal. The threads of a process share one table."""
        self._repairing: set[int] = set()

    def meet(self, thread: int) -> None:
        """Call this for a new thread before either it or its parent goes on."""
        if thread not in self._actions:
            with suppress(OSError):
                status = ptrace.status_of(thread)
                inherited = dict(self._actions.get(int(status["PPid"]), {}))
                self._actions[thread] = self._actions.get(int(status["Tgid"]), inherited)

    def forget(self, thread: int) -> None:
        self._actions.pop(thread, None)
        self._repairing.discard(thread)

    def on_exec(self, process: int) -> None:
        ignored = int(ptrace.status_of(process)["SigIgn"], 16)
        self._actions[process] = {n: _Action(_IGNORE) for n in _FAULTS if ignored & _bit(n)}

    def on_sigaction(self, thread: int, registers: Registers) -> Steps[None]:
        number, new, old = registers.rdi % 2**32, registers.rsi, registers.rdx
        packed = ptrace.read_memory(thread, new, _SIGACTION.size) if new else b""
        if (yield from finish(thread)) != 0:
            return
        if old and (handler := self._action(thread, number).handler):
            # Another thread's CPUID may have it reset just now.
            ptrace.write_memory(thread, old, struct.pack("<Q", handler))
        if packed:
            self._actions.get(thread, {})[number] = _Action(*_SIGACTION.unpack(packed))

    def must_wait(self, thread: int, number: int) -> bool:
        """Whether a real fault would find its handler gone, through another thread's CPUID."""
        has_handler = self._action(thread, number).handler not in (_DEFAULT, _IGNORE)
        return has_handler and _is_default(thread, number) and self._is_anothers(thread, number)

    def on_delivery(self, thread: int, number: int) -> None:
        if self._action(thread, number).flags & _SA_RESETHAND:
            del self._actions[thread][number]

    def undo_fault(self, thread: int, number: int) -> Steps[None]:
        """Leave no trace of a fault that the tracer has dealt with."""
        action = self._action(thread, number)
        blocked = ptrace.blocked_signals(thread)
        # Only a reset handler proves that the signal was blocked. Without one, it is taken to have
        # been if the other faults are.
        was_blocked = all(blocked & _bit(other) for other in _FAULTS if other != number)
        if action.handler != _DEFAULT and _is_default(thread, number):
            was_blocked |= action.handler != _IGNORE and not self._is_anothers(thread, number)
            self._repairing.add(thread)
            place = below_stack(ptrace.registers(thread), _SIGACTION.size)
            with borrowed(thread, place, _SIGACTION.pack(*action)):
                yield from call(thread, Call.SIGACTION, number, place, 0, _MASK_SIZE)
            self._repairing.discard(thread)
        if was_blocked:
            ptrace.set_blocked_signals(thread, blocked | _bit(number))

    def _action(self, thread: int, number: int) -> _Action:
        return self._actions.get(thread, {}).get(number, _Action())

    def _is_anothers(self, thread: int, number: int) -> bool:
        """Whether the handler, which all threads share, may have been reset through another."""
        others = {int(task.name) for task in Path(f"/proc/{thread}/task").iterdir()} - {thread}
        return any(other in self._repairing or _has_faulted(other, number) for other in others)


def _is_default(thread: int, number: int) -> bool:
    status = ptrace.status_of(thread)
    return not (int(status["SigCgt"], 16) | int(status["SigIgn"], 16)) & _bit(number)


def _has_faulted(thread: int, number: int) -> bool:
    # In this order, since the signal is pending first, and then stops the thread.
    with suppress(OSError):
        is_pending = int(ptrace.status_of(thread)["SigPnd"], 16) & _bit(number)
        return bool(is_pending) or ptrace.status_of(thread)["State"].startswith("t")
    return False


def _bit(number: int) -> int:
    return 1 << number - 1
