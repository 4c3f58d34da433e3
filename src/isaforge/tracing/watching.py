"""Running a command on Linux: under the tracer, or without it where tracing is forbidden."""

from __future__ import annotations

import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

from isaforge.tracing.handshake import ForbiddenError, await_tracer, seize_child
from isaforge.tracing.launch import Launch, interpreter_of, launched, locate, time_limit
from isaforge.tracing.qemu.emulator import Emulator
from isaforge.tracing.relay import SignalRelay
from isaforge.tracing.trace import Trace
from isaforge.tracing.tracer import Tracer, kill


def watch(command: Sequence[str], launch: Launch, emulator: Emulator | None) -> Trace:
    with SignalRelay(launch.foreground) as relay:
        try:
            return _traced(command, launch, Tracer(emulator, relay))
        except ForbiddenError as refusal:
            reason = str(refusal)
        escaped = []
        if emulator:
            command = _first_process_in(emulator, command, launch)
            escaped.append(f"any program that it started ran on the real CPU: {reason}")
        with (
            launched(command, launch, relay.unblock) as process,
            relay.to(process.pid),
            time_limit(launch, lambda: kill(process.pid)) as is_over,
        ):
            process.returncode = relay.wait_for(process.pid)
        return Trace(process.returncode, (), tuple(escaped), reason, is_over.is_set())


def _traced(command: Sequence[str], launch: Launch, tracer: Tracer) -> Trace:
    """The tracer has a thread of its own, whose end lets go of any daemon that is left."""
    ours, childs = socket.socketpair()

    def before_exec() -> None:
        await_tracer(childs)
        tracer.relay.unblock()

    def follow() -> Trace:
        return tracer.follow() if seize_child(ours, tracer) else Trace(0)

    with ours, childs, ThreadPoolExecutor(1) as thread:
        following = thread.submit(follow)
        try:
            with launched(command, launch, before_exec) as process:
                try:
                    with tracer.relay.to(process.pid), time_limit(launch, tracer.kill) as is_over:
                        trace = following.result()
                        process.returncode = tracer.status
                        if process.returncode is None:
                            process.returncode = tracer.relay.wait_for(process.pid)
                except BaseException:
                    # The tracer must be the only one to wait for its tracees.
                    tracer.kill()
                    wait([following])
                    raise
        finally:
            childs.shutdown(socket.SHUT_WR)
    return replace(trace, status=process.returncode, timed_out=is_over.is_set())


def _first_process_in(emulator: Emulator, command: Sequence[str], launch: Launch) -> list[str]:
    """The command under QEMU, which reads no `#!` lines itself."""
    name, program, arguments = command[0], locate(command[0], launch), list(command[1:])
    if interpreter := interpreter_of(program):
        arguments = [*interpreter[1:], program, *arguments]
        name = program = interpreter[0]
    return [*emulator.command(program, name), *arguments]
