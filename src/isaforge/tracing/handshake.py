"""Holding a new child back from its exec until a tracer has seized it."""

from __future__ import annotations

import os
import socket
import struct

from isaforge.tracing import ptrace
from isaforge.tracing.tracer import Tracer

_PID = struct.Struct("i")
_GO, _GIVE_UP = b"y", b"n"


class ForbiddenError(Exception):
    """The system does not let us trace our own child. The command has not started."""


def await_tracer(link: socket.socket) -> None:
    """For the child to call. Its process ends here if it cannot be traced."""
    link.send(_PID.pack(os.getpid()), socket.MSG_NOSIGNAL)
    if link.recv(1) != _GO:
        os._exit(1)
    ptrace.die_with_parent()


def seize_child(link: socket.socket, tracer: Tracer) -> bool:
    """For the tracer to call. False if the child's end of the link was closed first."""
    if not (message := link.recv(_PID.size)):
        return False
    try:
        tracer.seize(*_PID.unpack(message))
    except OSError as error:
        link.send(_GIVE_UP)
        raise ForbiddenError(f"this system does not allow ptrace ({error.strerror})") from error
    link.send(_GO)
    return True
