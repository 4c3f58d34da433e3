"""What was seen of a command's processes, before any of it is explained."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    """An illegal instruction, as it lay in a process's memory."""

    address: int
    code: bytes
    mapped: str
    """The name of the memory that holds it, as /proc/PID/maps gives it. Often a file's path."""
    offset: int
    """Where in that file the instruction is."""


@dataclass(frozen=True)
class Ending:
    """A process that crashed, or that failed after it had met an illegal instruction."""

    program: str
    status: int
    fault: Fault | None = None
    signalled: bool = False
    """SIGILL was sent to it, by another process or by itself."""


@dataclass(frozen=True)
class Trace:
    status: int
    endings: tuple[Ending, ...] = ()
    escaped: tuple[str, ...] = ()
    untraced: str | None = None
    """Why the command could not be traced."""
