"""Putting a process's questions about its CPU to us, and not to the machine."""

from __future__ import annotations

import re
import signal
import struct
from pathlib import Path

from isaforge.tracing import ptrace
from isaforge.tracing.native import calls
from isaforge.tracing.native.answers import NAME_THE_PROCESSOR, Answers
from isaforge.tracing.native.calls import Steps
from isaforge.tracing.native.imitation import ARCH_PRCTL, ARCH_SET_CPUID, Imitation

# A breakpoint has taken the place of the instruction's first byte, which may have been a prefix.
_AT_BREAKPOINT = re.compile(rb"\x07\x0f?(?:(?P<cpuid>\xa2)|\x01\xd0)")
_FAULTING = re.compile(rb"(?P<cpuid>\x0f\xa2)")
_AT_RANDOM, _AT_HWCAP2, _HWCAP2_FSGSBASE = 25, 26, 2
_WORD = 2**32 - 1
_PROCESSOR_FIELD = 36


def answer(thread: int, number: int, address: int, answers: Answers) -> bool:
    """If a fault is a CPUID's or an XGETBV's, do what that instruction would, and say so."""
    if number == signal.SIGSEGV and address:
        return False
    registers = ptrace.registers(thread)
    pattern = _AT_BREAKPOINT if number == signal.SIGILL else _FAULTING
    asked = pattern.match(ptrace.read_memory(thread, registers.rip, 4))
    if asked and asked["cpuid"]:
        leaf, subleaf = registers.rax & _WORD, registers.rcx & _WORD
        words = answers.cpuid(
            leaf, subleaf, _processor(thread) if leaf in NAME_THE_PROCESSOR else 0
        )
        registers.rax, registers.rbx, registers.rcx, registers.rdx = words
    elif asked and answers.state is not None:
        registers.rax, registers.rdx = answers.state, 0
    else:
        return False
    registers.rip += asked.end()
    ptrace.set_registers(thread, registers)
    return True


def hide_host(process: int, imitation: Imitation) -> Steps[None]:
    """Prepare a program that has just been loaded. Each exec turns CPUID faulting off."""
    if "fsgsbase" not in imitation.cpu.features:
        _clear_hwcap2(process, _HWCAP2_FSGSBASE)
    if imitation.faulting:
        yield from calls.call(process, ARCH_PRCTL, ARCH_SET_CPUID, 0)


def _clear_hwcap2(process: int, bits: int) -> None:
    vector = Path(f"/proc/{process}/auxv").read_bytes()
    entries = dict(struct.iter_unpack("<QQ", vector))
    if entries.get(_AT_HWCAP2, 0) & bits:
        # The program's copy is on its stack, below the random bytes.
        bottom = ptrace.registers(process).rsp
        stack = ptrace.read_memory(process, bottom, entries[_AT_RANDOM] - bottom)
        if (at := stack.rfind(struct.pack("<QQ", _AT_HWCAP2, entries[_AT_HWCAP2]))) >= 0:
            entry = struct.pack("<QQ", _AT_HWCAP2, entries[_AT_HWCAP2] & ~bits)
            ptrace.write_memory(process, bottom + at, entry)


def _processor(thread: int) -> int:
    stat = Path(f"/proc/{thread}/task/{thread}/stat").read_bytes()
    return int(stat.rpartition(b")")[2].split()[_PROCESSOR_FIELD])
