"""What was seen of a command's processes, before any of it is explained."""

from __future__ import annotations

from dataclasses import dataclass

# Memory that /proc names like a file, and that compilers at run time write their code to.
_NOT_FILES = ("/memfd:", "/dev/zero", "/SYSV", "/anon_hugepage")


def is_generated(mapped: str) -> bool:
    """Whether code in the memory of this name was written by its program, and is in no file."""
    return not mapped.startswith("/") or mapped.startswith(_NOT_FILES)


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
    timed_out: bool = False
    hindered: bool = False
    """Being traced may itself have made a process fail. `escaped` says how."""
    passed_over: tuple[Ending, ...] = ()
    """The faults that processes were let go on from."""
    wrong_answers: tuple[Ending, ...] = ()
    """Where LZCNT ran, which the CPU would take for BSR."""
    blind_spots: tuple[str, ...] = ()
    left_alone: tuple[tuple[str, int], ...] = ()
    """Each file with places that may be data and so got no trap, and how many it has."""
