"""The filter that stops a process at the few system calls that matter, and at no other."""

from __future__ import annotations

import ctypes
import errno
import mmap
import os
import signal
import struct
from enum import IntEnum

from isaforge.isa.cpu import Cpu
from isaforge.tracing.ptrace import LIBC, last_error


class Call(IntEnum):
    OPEN = 2
    MMAP = 9
    MPROTECT = 10
    SIGACTION = 13
    CLONE = 56
    PTRACE = 101
    OPENAT = 257
    SECCOMP = 317
    PKEY_MPROTECT = 329
    PKEY_ALLOC = 330
    OPENAT2 = 437


# Classic BPF, over the kernel's struct seccomp_data.
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_X86_64 = 0xC000003E
_ALLOW, _STOP, _FAIL = 0x7FFF0000, 0x7FF00000, 0x00050000
_SET_FILTER, _PR_SET_NO_NEW_PRIVS = 1, 38
# Without it, kernels before 5.16 turn on a mitigation that the command would not otherwise have.
_ALLOW_SPECULATION = 4
_NOT_FOR_READING = os.O_WRONLY | os.O_RDWR | os.O_DIRECTORY
_CLONE_UNTRACED = 0x800000  # how LeakSanitizer starts its tracer

_Program = list[tuple[int, int, int, int]]


def filter_for(cpu: Cpu) -> bytes:
    makes_code = _by_bits(2, mmap.PROT_EXEC, _STOP, _ALLOW)
    rules = {
        Call.MMAP: makes_code,
        Call.MPROTECT: makes_code,
        Call.PKEY_MPROTECT: makes_code,
        Call.OPEN: _by_bits(1, _NOT_FOR_READING, _ALLOW, _STOP),
        Call.OPENAT: _by_bits(2, _NOT_FOR_READING, _ALLOW, _STOP),
        Call.OPENAT2: [_verdict(_STOP)],
        Call.PTRACE: [_verdict(_STOP)],
        Call.CLONE: _by_bits(0, _CLONE_UNTRACED, _STOP, _ALLOW),
        Call.SIGACTION: [
            (_LOAD, 0, 0, _ARGUMENTS),
            *_if_equal(signal.SIGILL, [_verdict(_STOP)]),
            *_if_equal(signal.SIGSEGV, [_verdict(_STOP)]),
            _verdict(_ALLOW),
        ],
    }
    if "pku" not in cpu.features:
        # Node takes a key that it is given as proof of the feature.
        rules[Call.PKEY_ALLOC] = [_verdict(_FAIL | errno.ENOSPC)]
    calls = [step for call, rule in rules.items() for step in _if_equal(call, rule)]
    program = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        *_if_equal(_X86_64, [(_LOAD, 0, 0, _NUMBER), *calls]),
        _verdict(_ALLOW),
    ]
    return b"".join(struct.pack("HBBI", *step) for step in program)


def install(program: bytes) -> None:
    """Filter the calling process and its descendants. Without a tracer, their stops fail."""
    steps = ctypes.create_string_buffer(program)
    described = struct.pack("HP", len(program) // 8, ctypes.addressof(steps))
    arguments = (Call.SECCOMP, _SET_FILTER, _ALLOW_SPECULATION, described)
    failed = LIBC.syscall(*arguments)
    # Root need not give up gaining privileges. Anyone else must.
    if failed and ctypes.get_errno() == errno.EACCES:
        LIBC.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        failed = LIBC.syscall(*arguments)
    if failed:
        raise last_error()


def _verdict(action: int) -> tuple[int, int, int, int]:
    return _RETURN, 0, 0, action


def _if_equal(value: int, then: _Program) -> _Program:
    return [(_IF_EQUAL, 0, len(then), value), *then]


def _by_bits(argument: int, bits: int, if_any: int, if_none: int) -> _Program:
    load = (_LOAD, 0, 0, _ARGUMENTS + 8 * argument)
    return [load, (_IF_ANY_BIT, 0, 1, bits), _verdict(if_any), _verdict(if_none)]
