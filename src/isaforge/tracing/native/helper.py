"""The process in which an `Imitator` runs.

A process with traps and a filter cannot run without its tracer. So the tracer is a process of its
own, which can outlive isaforge for the sake of a daemon that the command has started.
"""

from __future__ import annotations

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from isaforge.base.errors import IsaforgeError
from isaforge.base.process import own_module
from isaforge.tracing import ptrace
from isaforge.tracing.handshake import ForbiddenError, await_tracer, seize_child
from isaforge.tracing.launch import Launch, launched, time_limit
from isaforge.tracing.native import seccomp
from isaforge.tracing.native.imitation import Imitation
from isaforge.tracing.relay import SignalRelay
from isaforge.tracing.trace import Trace


def imitate(command: Sequence[str], launch: Launch, imitation: Imitation) -> Trace:
    """Raises ForbiddenError, before the command has started, if the system does not allow this."""
    program = seccomp.filter_for(imitation.cpu)
    helpers_end, childs_end = socket.socketpair()

    def before_exec() -> None:
        try:
            ptrace.admit(helper.pid)
            seccomp.install(program)
            await_tracer(childs_end)
        except OSError:
            os._exit(1)
        relay.unblock()

    with childs_end, SignalRelay(launch.foreground) as relay:
        with helpers_end:
            helper = _start_helper(helpers_end, imitation)
        try:
            with launched(command, launch, before_exec) as process:
                childs_end.close()
                with time_limit(launch, helper.terminate) as is_over:
                    # Where SIGCHLD is ignored, only the tracer learns the status.
                    with relay.to(process.pid), suppress(ChildProcessError):
                        process.returncode = relay.wait_for(process.pid)
                    trace = _trace_from(helper)
        except BaseException:
            # Its tracees die with it.
            with helper:
                helper.kill()
            raise
    return replace(trace, timed_out=is_over.is_set())


def _start_helper(link: socket.socket, imitation: Imitation) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [*own_module(__name__), pickle.dumps(imitation).hex()],
        stdin=link.fileno(),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _trace_from(helper: subprocess.Popen[bytes]) -> Trace:
    assert helper.stdout
    try:
        with helper.stdout:
            result, lingers = pickle.load(helper.stdout)
    except EOFError:
        if helper.wait() == -signal.SIGSYS:
            raise ForbiddenError("this system does not allow ptrace") from None
        message = f"isaforge's tracer ended with status {helper.wait()}, and the command with it"
        raise IsaforgeError(message, "run it again, or with --emulate") from None
    if isinstance(result, Exception):
        raise result
    assert isinstance(result, Trace)
    if lingers:
        threading.Thread(target=helper.wait, daemon=True).start()
    else:
        helper.wait()
    return result


def _serve(imitation: Imitation) -> None:
    from isaforge.tracing.native.imitator import Imitator

    imitator = Imitator(imitation)
    signal.signal(signal.SIGTERM, lambda *_: imitator.kill())
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    if not seize_child(socket.socket(fileno=0), imitator):
        raise ForbiddenError("this system does not allow seccomp filters")
    _send(imitator.follow(), lingers=imitator.has_survivors)
    imitator.serve_survivors()


def _send(result: Trace | Exception, *, lingers: bool = False) -> None:
    with suppress(BrokenPipeError), open(1, "wb", closefd=False) as parent:
        pickle.dump((result, lingers), parent)


if __name__ == "__main__":
    try:
        _serve(pickle.loads(bytes.fromhex(sys.argv[1])))
    except Exception as error:
        import traceback

        error.add_note(f"In the tracer:\n{traceback.format_exc()}")
        _send(error)
    os._exit(0)
