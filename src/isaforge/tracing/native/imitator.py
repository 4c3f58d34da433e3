"""The tracer that holds a command to a CPU."""

from __future__ import annotations

import signal
from contextlib import suppress
from dataclasses import replace

from isaforge.tracing import ptrace
from isaforge.tracing.native import calls, handlers
from isaforge.tracing.native.answers import Answers
from isaforge.tracing.native.calls import Steps
from isaforge.tracing.native.code import MappedCode
from isaforge.tracing.native.cpuinfo import CpuinfoSwap
from isaforge.tracing.native.imitation import Imitation
from isaforge.tracing.native.probes import Probes
from isaforge.tracing.native.questions import answer, hide_host
from isaforge.tracing.native.seccomp import Call
from isaforge.tracing.native.traps import Traps
from isaforge.tracing.ptrace import Event, Option
from isaforge.tracing.relay import SignalRelay
from isaforge.tracing.trace import Ending, Fault, Trace
from isaforge.tracing.tracer import Tracer, gains_privileges

_CODE_SEGMENT_OF_64_BITS = 0x33


class Imitator(Tracer):
    options = Option.EXEC | Option.SECCOMP | Option.MARK_SYSTEM_CALLS | Option.KILL_WITH_TRACER

    def __init__(self, imitation: Imitation) -> None:
        super().__init__(None, SignalRelay(active=False))
        self._imitation = imitation
        self._answers = Answers(imitation.cpu)
        self._cpuinfo = CpuinfoSwap(imitation.cpu)
        self._traps = Traps(imitation)
        self._probes = None if imitation.faulting else Probes()
        self._code = MappedCode(self._traps, self._probes, self._program)
        self._handlers = handlers.Handlers()
        self._pending: dict[int, Steps[int | None]] = {}
        self._passed: dict[tuple[str, frozenset[str]], Ending] = {}
        self._hindered: dict[str, None] = {}

    def follow(self) -> Trace:
        trace = super().follow()
        self._traps.cache.trim()
        wrong = [ending for (_, missing), ending in self._passed.items() if missing == {"lzcnt"}]
        return replace(
            trace,
            escaped=tuple(dict.fromkeys([*trace.escaped, *self._code.escaped, *self._hindered])),
            hindered=bool(self._hindered),
            passed_over=tuple(ending for ending in self._passed.values() if ending not in wrong),
            wrong_answers=tuple(wrong),
            blind_spots=self._code.blind_spots(),
            left_alone=self._traps.left_alone(),
        )

    @property
    def has_survivors(self) -> bool:
        return bool(self._threads)

    def serve_survivors(self) -> None:
        """A daemon that the command has left needs its tracer for as long as it lives."""
        with suppress(ChildProcessError):
            while True:
                self._handle(*ptrace.wait())

    @property
    def _plays_a_cpu(self) -> bool:
        return True

    def _on_stop(self, thread: int, event: Event, number: int) -> None:
        self._handlers.meet(thread)
        if event == Event.SECCOMP and thread in self._pending:
            self._resume(thread)
        elif event == Event.SECCOMP:
            self._advance(thread, self._on_call(thread))
        elif event == Event.SIGNAL and number == ptrace.SYSTEM_CALL_STOP:
            self._advance(thread, self._pending[thread])
        elif event == Event.SIGNAL and number in (signal.SIGILL, signal.SIGSEGV):
            self._advance(thread, self._on_fault(thread, number))
        else:
            if event in (Event.FORK, Event.VFORK):
                self._handlers.meet(ptrace.event_message(thread))
            super()._on_stop(thread, event, number)

    def _advance(self, thread: int, steps: Steps[int | None]) -> None:
        """Take one step. The last gives the signal that the thread is to get, if any."""
        self._pending.pop(thread, None)
        try:
            next(steps)
            self._pending[thread] = steps
        except StopIteration as end:
            if end.value:
                super()._on_stop(thread, Event.SIGNAL, end.value)
                return
        except OSError as error:
            ptrace.registers(thread)  # raises if the cause is that it has been killed
            self._hinder(thread, f"could not be held to the CPU: {error.strerror}")
        self._resume(thread)

    def _resume(self, thread: int, number: int = 0) -> None:
        ptrace.resume(thread, number, to_system_call=thread in self._pending)

    def _forget(self, thread: int) -> None:
        super()._forget(thread)
        self._pending.pop(thread, None)
        self._handlers.forget(thread)

    def _start_program(self, process: int) -> None:
        self._advance(process, self._on_program(process))

    def _on_program(self, process: int) -> Steps[None]:
        yield from calls.finish(process)
        self._handlers.on_exec(process)
        if ptrace.registers(process).cs != _CODE_SEGMENT_OF_64_BITS:
            name = self._program(process)
            self.escaped.append(f"{name} ran on the real CPU: it is not an x86-64 program")
            return
        if gains_privileges(process):
            self._hinder(process, "ran without the privileges that it gains; --emulate keeps them")
        yield from hide_host(process, self._imitation)
        self._code.on_exec(process)

    def _on_call(self, thread: int) -> Steps[None]:
        registers = ptrace.registers(thread)
        match registers.orig_rax:
            case Call.OPEN | Call.OPENAT | Call.OPENAT2:
                is_wanted = self._cpuinfo.is_wanted(thread, registers)
                if is_wanted and not (yield from self._cpuinfo.open(thread, registers)):
                    self.escaped.append(f"{self._program(thread)} read the real /proc/cpuinfo")
            case Call.MMAP:
                yield from self._code.on_mmap(thread, registers)
            case Call.MPROTECT | Call.PKEY_MPROTECT:
                self._code.on_mprotect(thread, registers)
            case Call.SIGACTION:
                yield from self._handlers.on_sigaction(thread, registers)
            case Call.PTRACE | Call.CLONE:
                self._hinder(thread, "is itself a tracer, and a process can have only one")

    def _on_fault(self, thread: int, number: int) -> Steps[int | None]:
        try:
            address = ptrace.signal_origin(thread).address
            is_ours = address is not None and (yield from self._settles(thread, number, address))
        except PermissionError as error:
            self._hinder(thread, f"could not be held to the CPU: {error.strerror}")
            return number
        if is_ours:
            yield from self._handlers.undo_fault(thread, number)
            return None
        if address is not None and self._handlers.must_wait(thread, number):
            return None  # it will fault again
        self._handlers.on_delivery(thread, number)
        return number

    def _settles(self, thread: int, number: int, address: int) -> Steps[bool]:
        """Deal with a fault that the program is not to see, and say whether it was one."""
        if answer(thread, number, address, self._answers):
            return True
        if number == signal.SIGILL:
            return self._lets_pass(thread, address)
        return bool(self._probes and (yield from self._probes.admits(thread, address)))

    def _lets_pass(self, thread: int, address: int) -> bool:
        fault = super()._fault_at(thread, address)
        hit = fault and self._traps.hit_at(fault)
        if not (fault and hit and self._traps.disarm(thread, fault, hit)):
            return False
        key = fault.mapped, self._imitation.cpu.lacks(hit.features)
        self._passed.setdefault(key, Ending(self._program(thread), 0, hit.restored(fault)))
        return True

    def _fault_at(self, thread: int, address: int) -> Fault | None:
        fault = super()._fault_at(thread, address)
        hit = fault and self._traps.hit_at(fault)
        return hit.restored(fault) if fault and hit else fault

    def _hinder(self, thread: int, how: str) -> None:
        self._hindered[f"{self._program(thread)} {how}"] = None
