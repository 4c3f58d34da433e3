"""The little of Linux's ptrace(2) and /proc that following a command takes."""

from __future__ import annotations

import ctypes
import os
import struct
from bisect import bisect_right
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from io import FileIO
from itertools import takewhile
from pathlib import Path
from signal import SIGKILL, SIGTRAP


class Event(IntEnum):
    """Why a traced thread has stopped."""

    SIGNAL = 0
    FORK = 1
    VFORK = 2
    CLONE = 3
    EXEC = 4
    EXIT = 6
    SECCOMP = 7
    STOP = 128


class _Request(IntEnum):
    CONT = 7
    GETREGS = 12
    SETREGS = 13
    DETACH = 17
    SYSCALL = 24
    SETOPTIONS = 0x4200
    GETEVENTMSG = 0x4201
    GETSIGINFO = 0x4202
    SEIZE = 0x4206
    LISTEN = 0x4208
    GETSIGMASK = 0x420A
    SETSIGMASK = 0x420B


class _Wait(IntFlag):
    THIS_THREAD_ONLY = 0x20000000
    THREADS_TOO = 0x40000000


class Option(IntFlag):
    MARK_SYSTEM_CALLS = 1
    EXEC = 1 << Event.EXEC
    DESCENDANTS = 1 << Event.FORK | 1 << Event.VFORK | 1 << Event.CLONE
    EXIT = 1 << Event.EXIT
    SECCOMP = 1 << Event.SECCOMP
    KILL_WITH_TRACER = 1 << 20


SYSTEM_CALL_STOP = SIGTRAP | 0x80
"""Stands in the place of a signal's number, at the start or the end of a system call."""

_WAIT = int(_Wait.THIS_THREAD_ONLY | _Wait.THREADS_TOO)
_REGISTER_NAMES = """r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax
    rip cs eflags rsp ss fs_base gs_base ds es fs gs"""
_SIGINFO_SIZE = 128
_PR_SET_PDEATHSIG, _PR_SET_PTRACER = 1, 0x59616D61
LIBC = ctypes.CDLL(None, use_errno=True)
LIBC.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]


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
    inode: int


def last_error() -> OSError:
    number = ctypes.get_errno()
    return OSError(number, os.strerror(number))


def _ptrace(request: _Request, thread: int, data: object = 0, address: int = 0) -> None:
    if LIBC.ptrace(request, thread, address, data) == -1:
        raise last_error()


def seize(process: int, options: Option) -> None:
    """Make the calling thread the tracer of a process, which goes on running."""
    _ptrace(_Request.SEIZE, process, options)


def set_options(thread: int, options: Option) -> None:
    _ptrace(_Request.SETOPTIONS, thread, options)


def die_with_parent() -> None:
    """Have the calling process killed when its parent is, which no signal handler could see to."""
    LIBC.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(SIGKILL))


def admit(tracer: int) -> None:
    """Let a process trace the calling one, where Yama would let only an ancestor."""
    LIBC.prctl(_PR_SET_PTRACER, ctypes.c_ulong(tracer))


def wait(*, block: bool = True) -> tuple[int, int]:
    """The next tracee to stop or end, and its status. Other threads' children are left alone."""
    return os.waitpid(-1, _WAIT if block else _WAIT | os.WNOHANG)


def resume(thread: int, signal: int = 0, *, to_system_call: bool = False) -> None:
    _ptrace(_Request.SYSCALL if to_system_call else _Request.CONT, thread, signal)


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


def blocked_signals(thread: int) -> int:
    """A mask, whose lowest bit is signal 1."""
    mask = ctypes.c_uint64()
    _ptrace(_Request.GETSIGMASK, thread, ctypes.byref(mask), ctypes.sizeof(mask))
    return mask.value


def set_blocked_signals(thread: int, signals: int) -> None:
    mask = ctypes.c_uint64(signals)
    _ptrace(_Request.SETSIGMASK, thread, ctypes.byref(mask), ctypes.sizeof(mask))


def open_memory(thread: int) -> FileIO:
    """The process's own copy of its memory, in which read-only code can be written too."""
    return FileIO(f"/proc/{thread}/mem", "r+")


def read_memory(thread: int, address: int, size: int) -> bytes:
    """Up to `size` bytes: fewer where the mapped memory ends, and none where there is none."""
    with open_memory(thread) as memory:
        try:
            return os.pread(memory.fileno(), size, address)
        except (OSError, OverflowError):
            return b""


def write_memory(thread: int, address: int, data: bytes) -> None:
    with open_memory(thread) as memory:
        os.pwrite(memory.fileno(), data, address)


def mappings(thread: int, start: int = 0, end: int = 2**64) -> list[Mapping]:
    """The mappings that overlap a range of addresses."""
    lines = Path(f"/proc/{thread}/maps").read_bytes().split(b"\n")[:-1]
    first = bisect_right(lines, start, key=lambda line: _mapping(line).end)
    return list(takewhile(lambda mapping: mapping.start < end, map(_mapping, lines[first:])))


def _mapping(line: bytes) -> Mapping:
    span, permissions, offset, _device, inode, *name = line.split(maxsplit=5)
    start, end = (int(bound, 16) for bound in span.split(b"-"))
    path = os.fsdecode(b"".join(name).replace(rb"\012", b"\n"))
    return Mapping(start, end, permissions.decode(), int(offset, 16), path, int(inode))


def status_of(thread: int) -> dict[str, str]:
    """The fields of /proc/PID/status."""
    lines = Path(f"/proc/{thread}/status").read_bytes().decode("ascii", "replace").split("\n")
    return {name: value for name, _, value in (line.partition(":\t") for line in lines)}


def process_of(thread: int) -> int:
    return int(status_of(thread)["Tgid"])


def words_of(process: int | str, table: str) -> list[str]:
    """A process's `cmdline` or `environ`."""
    words = Path(f"/proc/{process}/{table}").read_bytes().split(b"\0")[:-1]
    return [os.fsdecode(word) for word in words]
