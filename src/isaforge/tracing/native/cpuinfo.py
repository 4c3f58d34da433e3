"""Opening the played CPU's /proc/cpuinfo in the place of the real one."""

from __future__ import annotations

import ctypes
import os
from contextlib import suppress
from pathlib import Path

from isaforge.isa.cpu import Cpu
from isaforge.tracing import ptrace
from isaforge.tracing.models import cpuinfo
from isaforge.tracing.native import calls
from isaforge.tracing.native.calls import Steps
from isaforge.tracing.native.seccomp import Call
from isaforge.tracing.ptrace import Registers

_LONGEST_PATH = 256
_AT_FDCWD = -100


class CpuinfoSwap:
    """The text is in a file of the tracer's, in memory, which the command opens through /proc."""

    def __init__(self, cpu: Cpu) -> None:
        file = os.memfd_create("cpuinfo")
        os.write(file, cpuinfo(cpu))
        os.fchmod(file, 0o444)
        self._path = f"/proc/{os.getpid()}/fd/{file}"

    def is_wanted(self, thread: int, registers: Registers) -> bool:
        """Whether the thread is opening /proc/cpuinfo."""
        is_plain = registers.orig_rax == Call.OPEN
        address = registers.rdi if is_plain else registers.rsi
        path = ptrace.read_memory(thread, address, _LONGEST_PATH).partition(b"\0")[0]
        if path.rpartition(b"/")[2] != b"cpuinfo":
            return False
        folder = _AT_FDCWD if is_plain else ctypes.c_int32(registers.rdi).value
        start = "root" if path[:1] == b"/" else "cwd" if folder == _AT_FDCWD else f"fd/{folder}"
        opened = f"/proc/{thread}/{start}/{os.fsdecode(path)}"
        return _same(opened, f"/proc/{thread}/root/proc/cpuinfo")

    def open(self, thread: int, registers: Registers) -> Steps[bool]:
        """False where the process cannot reach our file, and so has got the real one."""
        if not _same(f"/proc/{thread}/root{self._path}", self._path):
            return False
        arguments = calls.arguments_of(registers)
        index = 0 if registers.orig_rax == Call.OPEN else 1
        path = self._path.encode() + b"\0"
        with calls.borrowed(thread, calls.below_stack(registers, len(path)), path) as address:
            calls.set_argument(thread, index, address)
            result = yield from calls.finish(thread)
        calls.set_argument(thread, index, arguments[index])
        if result >= 0:
            return True
        registers.rax = yield from calls.call(thread, registers.orig_rax, *arguments)
        ptrace.set_registers(thread, registers)
        return False


def _same(path: str, other: str) -> bool:
    with suppress(OSError):
        return Path(path).samefile(other)
    return False
