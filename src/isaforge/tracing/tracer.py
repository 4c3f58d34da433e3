"""Following a command, and every thread and process that it starts, to their ends.

A tracee stops only for signals, forks, execs and exits, not for system calls, so it runs at its
own speed. Nothing is traced but the command and its descendants.
"""

from __future__ import annotations

import os
import signal
import stat
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from isaforge.tracing import ptrace, reexec
from isaforge.tracing.ptrace import Event, Option
from isaforge.tracing.qemu.emulator import Emulator
from isaforge.tracing.qemu.guest import guest_fault
from isaforge.tracing.relay import SignalRelay
from isaforge.tracing.trace import Ending, Fault, Trace

_LONGEST_INSTRUCTION = 15
_CRASH_SIGNALS = {signal.SIGILL, signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE}
# Helpers such as multiprocessing's resource tracker end just after the command does.
_GRACE_SECONDS = 5


@dataclass
class _Process:
    """What is known of a process that has had a SIGILL, or has failed."""

    address: int | None = None
    sent_by_itself: int = 0
    sent_by_another: bool = False
    examined_for: int | None = None
    """The status of its last failure. Each of its threads reports the same one."""


@dataclass
class Tracer:
    """All of its methods but `kill` belong to the one thread that has seized `root`."""

    options: ClassVar[Option] = Option.EXEC

    emulator: Emulator | None
    relay: SignalRelay
    root: int = 0
    status: int | None = None
    endings: list[Ending] = field(default_factory=list)
    escaped: list[str] = field(default_factory=list)
    _threads: set[int] = field(default_factory=set)
    _processes: dict[int, _Process] = field(default_factory=dict)
    _entering_qemu: set[int] = field(default_factory=set)
    _let_go_of_root: bool = False
    _killing: bool = False

    def seize(self, root: int) -> None:
        """Trace a child of ours that is about to exec the command."""
        ptrace.seize(root, self.options)
        self.root = root
        self._threads.add(root)

    def follow(self) -> Trace:
        """Return when the root has ended, or has been let go, and then with a status of 0."""
        with suppress(ChildProcessError):
            while self.status is None and not self._let_go_of_root:
                self._handle(*ptrace.wait())
            if self._plays_a_cpu or self._killing:
                self._follow_survivors()
        return Trace(self.status or 0, tuple(self.endings), tuple(self.escaped))

    def kill(self) -> None:
        self._killing = True
        for thread in self._threads.copy():
            kill(thread)

    @property
    def _plays_a_cpu(self) -> bool:
        return bool(self.emulator)

    def _follow_survivors(self) -> None:
        deadline = time.monotonic() + _GRACE_SECONDS
        while (thread_and_status := _next_stop(deadline)) is not None:
            self._handle(*thread_and_status)
        names = sorted({self._program(thread) for thread in self._threads})
        self.escaped.append(f"{', '.join(names)} outlived the command, and was watched no further")

    def _handle(self, thread: int, status: int) -> None:
        if not os.WIFSTOPPED(status):
            self._forget(thread)
            if thread == self.root:
                self.status = os.waitstatus_to_exitcode(status)
            return
        self._threads.add(thread)
        if self._killing:
            kill(thread)
        # SIGKILL can take a stopped thread away at any moment.
        with suppress(ProcessLookupError):
            self._on_stop(thread, Event(status >> 16), os.WSTOPSIG(status))

    def _forget(self, thread: int) -> None:
        self._threads.discard(thread)
        self._entering_qemu.discard(thread)
        self._processes.pop(thread, None)

    def _on_stop(self, thread: int, event: Event, number: int) -> None:
        if event == Event.STOP and number != signal.SIGTRAP:
            ptrace.leave_stopped(thread)
            if thread == self.root:
                self.relay.stop_too(number)
        elif event == Event.EXEC:
            self._on_exec(thread)
        else:
            with suppress(OSError):
                if event == Event.EXIT:
                    self._on_exit(thread)
                elif event == Event.SIGNAL and number == signal.SIGILL:
                    self._on_sigill(thread)
            self._resume(thread, number if event == Event.SIGNAL else 0)

    def _resume(self, thread: int, number: int = 0) -> None:
        ptrace.resume(thread, number)

    def _on_exec(self, process: int) -> None:
        if (former := ptrace.event_message(process)) != process:
            self._forget(former)
        self._processes.pop(process, None)
        ptrace.set_options(process, self.options | Option.DESCENDANTS | Option.EXIT)
        self._start_program(process)

    def _start_program(self, process: int) -> None:
        try:
            if process in self._entering_qemu:
                self._entering_qemu.remove(process)
            elif gains_privileges(process):
                self._let_go(process)
                return
            elif self.emulator:
                self._emulate(process, self.emulator)
        except OSError as error:
            if self.emulator:
                cause = error.strerror or error
                self.escaped.append(f"{self._program(process)} ran on the real CPU: {cause}")
        ptrace.resume(process)

    def _emulate(self, process: int, emulator: Emulator) -> None:
        # The loader's variables are for the program, and must not reach QEMU's own loader.
        # QEMU would split a value at a comma, so such a one stays where it is.
        environment = ptrace.words_of(process, "environ")
        moved = [entry for entry in environment if entry.startswith("LD_") and "," not in entry]
        name = "".join(ptrace.words_of(process, "cmdline")[:1])
        words = emulator.command(reexec.program_of(process), name, moved)
        reexec.exec_again(process, words[0], words, unset=moved)
        self._entering_qemu.add(process)

    def _let_go(self, process: int) -> None:
        """The kernel denies a traced `sudo` its privileges, so start it again untraced."""
        program = reexec.program_of(process)
        reexec.exec_again(process, program, ptrace.words_of(process, "cmdline")[:1])
        ptrace.detach(process)
        self._forget(process)
        self._let_go_of_root |= process == self.root
        self.escaped.append(f"{program} gains privileges, so it ran unwatched, on the real CPU")

    def _on_sigill(self, thread: int) -> None:
        origin, number = ptrace.signal_origin(thread), ptrace.process_of(thread)
        process = self._processes.setdefault(number, _Process())
        if origin.address is not None:
            self._processes[number] = _Process(origin.address)
        elif origin.sender == number:
            process.sent_by_itself += 1
        else:
            process.sent_by_another = True

    def _on_exit(self, thread: int) -> None:
        """The last moment at which a process's memory can be read."""
        status = os.waitstatus_to_exitcode(ptrace.event_message(thread))
        if status <= 0 and -status not in _CRASH_SIGNALS:
            return
        process = self._processes.setdefault(ptrace.process_of(thread), _Process())
        if process.examined_for == status:
            return
        process.examined_for = status
        fault = None
        if not process.sent_by_another:
            # A process may forbid the reading of its memory.
            with suppress(OSError):
                address = guest_fault(thread) if self.emulator else process.address
                fault = None if address is None else self._fault_at(thread, address)
        if fault or status < 0:
            # QEMU ends a program by sending itself the signal, once.
            signalled = process.sent_by_another or process.sent_by_itself > bool(self.emulator)
            self.endings.append(Ending(self._program(thread), status, fault, signalled))

    def _program(self, thread: int) -> str:
        words = []
        with suppress(OSError):
            words = ptrace.words_of(thread, "cmdline")
        words = self.emulator.guest_command(words) if self.emulator else words
        return words[0] if words else f"process {thread}"

    def _fault_at(self, thread: int, address: int) -> Fault | None:
        for mapping in ptrace.mappings(thread, address, address + 1):
            code = ptrace.read_memory(thread, address, _LONGEST_INSTRUCTION)
            return Fault(address, code, mapping.name, address - mapping.start + mapping.offset)
        return None


def kill(process: int) -> None:
    """To the kernel, the numbers below 2 mean init, or many processes at once."""
    if process > 1:
        with suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)


def _next_stop(deadline: float) -> tuple[int, int] | None:
    pause = 0.0001
    while time.monotonic() < deadline:
        thread, status = ptrace.wait(block=False)
        if thread:
            return thread, status
        time.sleep(pause)
        pause = min(2 * pause, 0.005)
    return None


def gains_privileges(process: int) -> bool:
    if os.geteuid() == 0:
        return False
    executable = Path(f"/proc/{process}/exe")
    file = executable.stat()
    if file.st_mode & stat.S_ISUID and file.st_uid != os.geteuid():
        return True
    if file.st_mode & stat.S_ISGID and file.st_gid != os.getegid():
        return True
    with suppress(OSError):
        return bool(os.getxattr(executable, "security.capability"))
    return False
