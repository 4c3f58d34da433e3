"""The little of Linux's ptrace(2) and /proc that following a command takes."""

from __future__ import annotations

import ctypes
import os
import struct
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from pathlib import Path
from signal import SIGKILL


class Event(IntEnum):
    """Why a traced thread has stopped."""

    SIGNAL = 0
    FORK = 1
    VFORK = 2
    CLONE = 3
    EXEC = 4
    EXIT = 6
    STOP = 128


class _Request(IntEnum):
    CONT = 7
    GETREGS = 12
    SETREGS = 13
    DETACH = 17
    SETOPTIONS = 0x4200
    GETEVENTMSG = 0x4201
    GETSIGINFO = 0x4202
    SEIZE = 0x4206
    LISTEN = 0x4208


class _Wait(IntFlag):
    THIS_THREAD_ONLY = 0x20000000
    THREADS_TOO = 0x40000000


_REPORTED = (Event.FORK, Event.VFORK, Event.CLONE, Event.EXEC, Event.EXIT)
_REGISTER_NAMES = """r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax
    rip cs eflags rsp ss fs_base gs_base ds es fs gs"""
_SIGINFO_SIZE = 128
_PR_SET_PDEATHSIG = 1
_LIBC = ctypes.CDLL(None, use_errno=True)


class Registers(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint64) for name in _REGISTER_NAMES.split()]


@dataclass(frozen=True)
class SignalOrigin:
    """Where a signal came from: an instruction that faulted, or a process that sent it."""

    address: int | None = None
    sender: int | None = None


@dataclass(frozen=True)
class Mapping:
    """One line of /proc/PID/maps."""

    start: int
    end: int
    permissions: str
    offset: int
    name: str


def _ptrace(request: _Request, thread: int, data: object = 0) -> None:
    argument = ctypes.c_void_p(data) if isinstance(data, int) else data
    if _LIBC.ptrace(ctypes.c_long(request), ctypes.c_long(thread), None, argument) == -1:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))


def seize(process: int) -> None:
    """Make the calling thread the tracer of a process, which will stop once it has called exec."""
    _ptrace(_Request.SEIZE, process, 1 << Event.EXEC)


def report_every_event(thread: int) -> None:
    """Trace all that a stopped thread goes on to start."""
    _ptrace(_Request.SETOPTIONS, thread, sum(1 << event for event in _REPORTED))


def die_with_parent() -> None:
    """Have the calling process killed when its parent is, which no signal handler could see to."""
    _LIBC.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(SIGKILL))


def wait(*, block: bool = True) -> tuple[int, int]:
    """The next tracee to stop or end, and its status. Other threads' children are left alone."""
    options = _Wait.THIS_THREAD_ONLY | _Wait.THREADS_TOO
    return os.waitpid(-1, options if block else options | os.WNOHANG)


def resume(thread: int, signal: int = 0) -> None:
    _ptrace(_Request.CONT, thread, signal)


def leave_stopped(thread: int) -> None:
    """Let job control hold a thread, as it would an untraced one, until SIGCONT."""
    _ptrace(_Request.LISTEN, thread)


def detach(thread: int) -> None:
    _ptrace(_Request.DETACH, thread)


def event_message(thread: int) -> int:
    """The exit status at `Event.EXIT`, and the thread's former id at `Event.EXEC`."""
    message = ctypes.c_uint64()
    _ptrace(_Request.GETEVENTMSG, thread, ctypes.byref(message))
    return message.value


def signal_origin(thread: int) -> SignalOrigin:
    info = ctypes.create_string_buffer(_SIGINFO_SIZE)
    _ptrace(_Request.GETSIGINFO, thread, info)
    code, detail = struct.unpack_from("<8xi4xQ", info)
    return SignalOrigin(address=detail) if code > 0 else SignalOrigin(sender=detail & 0xFFFFFFFF)


def registers(thread: int) -> Registers:
    values = Registers()
    _ptrace(_Request.GETREGS, thread, ctypes.byref(values))
    return values


def set_registers(thread: int, values: Registers) -> None:
    _ptrace(_Request.SETREGS, thread, ctypes.byref(values))


def read_memory(thread: int, address: int, size: int) -> bytes:
    """Up to `size` bytes: fewer where the mapped memory ends."""
    with Path(f"/proc/{thread}/mem").open("rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def write_memory(thread: int, address: int, data: bytes) -> None:
    """Write to the process's own copy of its memory, read-only code included."""
    with Path(f"/proc/{thread}/mem").open("r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), data, address)


def mappings(thread: int) -> list[Mapping]:
    found = []
    for line in Path(f"/proc/{thread}/maps").read_bytes().split(b"\n")[:-1]:
        span, permissions, offset, _device, _inode, *name = line.split(maxsplit=5)
        start, end = (int(bound, 16) for bound in span.split(b"-"))
        path = os.fsdecode(b"".join(name).replace(rb"\012", b"\n"))
        found.append(Mapping(start, end, permissions.decode(), int(offset, 16), path))
    return found


def process_of(thread: int) -> int:
    status = Path(f"/proc/{thread}/status").read_bytes()
    return int(status.partition(b"\nTgid:")[2].split(maxsplit=1)[0])


def words_of(process: int | str, table: str) -> list[str]:
    """A process's `cmdline` or `environ`."""
    words = Path(f"/proc/{process}/{table}").read_bytes().split(b"\0")[:-1]
    return [os.fsdecode(word) for word in words]
