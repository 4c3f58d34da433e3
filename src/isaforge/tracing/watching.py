"""Running a command on Linux: under the tracer, or without it where tracing is forbidden."""

from __future__ import annotations

import os
import socket
import struct
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from isaforge.tracing import ptrace
from isaforge.tracing.launch import Launch, interpreter_of, locate, start
from isaforge.tracing.qemu import Emulator
from isaforge.tracing.relay import SignalRelay
from isaforge.tracing.trace import Trace
from isaforge.tracing.tracer import Tracer

_PID = struct.Struct("i")
_GO, _GIVE_UP = b"y", b"n"


class _ForbiddenError(Exception):
    """The system does not let us trace our own child. The command has not started."""


def watch(command: Sequence[str], launch: Launch, emulator: Emulator | None) -> Trace:
    with SignalRelay(launch.foreground) as relay:
        try:
            return _traced(command, launch, Tracer(emulator, relay))
        except _ForbiddenError as refusal:
            reason = f"this system does not allow ptrace ({refusal})"
        escaped = []
        if emulator:
            command = _first_process_in(emulator, command, launch)
            escaped.append(f"any program that it started ran on the real CPU: {reason}")
        process = start(command, launch, relay.unblock)
        with relay.to(process.pid):
            process.returncode = relay.wait_for(process.pid)
        return Trace(process.returncode, escaped=tuple(escaped), untraced=reason)


def _traced(command: Sequence[str], launch: Launch, tracer: Tracer) -> Trace:
    """The tracer has a thread of its own, whose end lets go of any daemon that is left."""
    ours, childs = socket.socketpair()

    def await_tracer() -> None:
        childs.send(_PID.pack(os.getpid()))
        if childs.recv(1) != _GO:
            os._exit(1)
        ptrace.die_with_parent()
        tracer.relay.unblock()

    with ours, childs, ThreadPoolExecutor(1) as thread:
        following = thread.submit(_seize_and_follow, ours, tracer)
        try:
            process = start(command, launch, await_tracer)
            try:
                with tracer.relay.to(process.pid):
                    following.result()
                    process.returncode = tracer.status
                    if process.returncode is None:
                        process.returncode = tracer.relay.wait_for(process.pid)
            except _ForbiddenError:
                process.wait()
                raise
        except BaseException:
            childs.send(_PID.pack(0))
            tracer.kill()
            raise
    return Trace(process.returncode, tuple(tracer.endings), tuple(tracer.escaped))


def _seize_and_follow(child: socket.socket, tracer: Tracer) -> None:
    (root,) = _PID.unpack(child.recv(_PID.size))
    if not root:
        return
    try:
        tracer.seize(root)
    except OSError as error:
        child.send(_GIVE_UP)
        raise _ForbiddenError(error.strerror) from error
    child.send(_GO)
    tracer.follow()


def _first_process_in(emulator: Emulator, command: Sequence[str], launch: Launch) -> list[str]:
    """The command under QEMU, which reads no `#!` lines itself."""
    name, program, arguments = command[0], locate(command[0], launch), list(command[1:])
    if interpreter := interpreter_of(program):
        arguments = [*interpreter[1:], program, *arguments]
        name = program = interpreter[0]
    return [*emulator.command(program, name), *arguments]
