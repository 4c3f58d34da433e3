"""Making and changing a stopped thread's system calls.

Such work spans several stops of one thread, between which the others must be served. So it is a
generator, which yields to let its thread run to the next start or end of a system call.
"""

from __future__ import annotations

import ctypes
import errno
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import TypeVar

from isaforge.tracing import ptrace
from isaforge.tracing.ptrace import Registers

_Result = TypeVar("_Result")
Steps = Generator[None, None, _Result]

_SYSCALL = b"\x0f\x05"
_ARGUMENTS = ("rdi", "rsi", "rdx", "r10", "r8", "r9")
_RED_ZONE = 128
_EVERY_BIT = 2**64 - 1


def arguments_of(registers: Registers) -> list[int]:
    return [getattr(registers, name) for name in _ARGUMENTS]


def set_argument(thread: int, index: int, value: int) -> None:
    registers = ptrace.registers(thread)
    setattr(registers, _ARGUMENTS[index], value)
    ptrace.set_registers(thread, registers)


def finish(thread: int) -> Steps[int]:
    """Let the call that has begun end, and return its result, which is negative for an error."""
    yield
    return ctypes.c_int64(ptrace.registers(thread).rax).value


def call(thread: int, number: int, *arguments: int) -> Steps[int]:
    """Have the thread make a call, and put it back as it was."""
    before, blocked = ptrace.registers(thread), ptrace.blocked_signals(thread)
    registers = Registers.from_buffer_copy(before)
    registers.rip, registers.rax, registers.orig_rax = _syscall_in(thread), number, _EVERY_BIT
    for name, value in zip(_ARGUMENTS, arguments, strict=False):
        setattr(registers, name, value)
    ptrace.set_blocked_signals(thread, _EVERY_BIT)
    ptrace.set_registers(thread, registers)
    yield
    result = yield from finish(thread)
    ptrace.set_registers(thread, before)
    ptrace.set_blocked_signals(thread, blocked)
    return result


def _syscall_in(thread: int) -> int:
    """The address of a SYSCALL instruction. The vDSO has one, and lies near the end."""
    for mapping in reversed(ptrace.mappings(thread)):
        if "x" in mapping.permissions:
            code = ptrace.read_memory(thread, mapping.start, mapping.end - mapping.start)
            if (at := code.find(_SYSCALL)) >= 0:
                return mapping.start + at
    raise OSError(errno.ENOEXEC, "it has no code that makes system calls")


@contextmanager
def borrowed(thread: int, address: int, data: bytes) -> Iterator[int]:
    """Keep `data` at an address of the process for a while, and yield that address."""
    before = ptrace.read_memory(thread, address, len(data))
    ptrace.write_memory(thread, address, data)
    yield address
    ptrace.write_memory(thread, address, before)


def below_stack(registers: Registers, size: int) -> int:
    return int(registers.rsp - _RED_ZONE - size)
