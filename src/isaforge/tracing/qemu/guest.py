"""Where a program under QEMU met an illegal instruction.

The kernel never sees that fault: QEMU makes up the signal, and tells nobody its address. But it
keeps each thread's last such signal on its own heap, as a `siginfo_t`, whose layout is the
kernel's and so is the same in every QEMU. Reading it there works for static programs too, and puts
no library into the program and no log among its open files.
"""

from __future__ import annotations

import re
import struct

from isaforge.tracing import ptrace
from isaforge.tracing.ptrace import Mapping

# si_signo = SIGILL, si_errno = 0, si_code = ILL_ILLOPN under QEMU's own tag, si_addr, and no more.
_SIGINFO = re.compile(rb"\x04\0\0\0\0\0\0\0\x02\0[\0-\x07]\0\0{4}(.{6}\0\0)\0{104}", re.DOTALL)
# In QEMU's copy of a thread's registers, RFLAGS follows RIP. Its IF bit is always set.
_RFLAGS = rb".[\x02\x03\x06\x07].\0{5}"
# glibc gives threads heaps of this size, on this alignment.
_ARENA = 64 << 20


def guest_fault(thread: int) -> int | None:
    """The address of the last illegal instruction, or None if no thread has met one."""
    maps = ptrace.mappings(thread)
    heaps = [
        ptrace.read_memory(thread, heap.start, heap.end - heap.start)
        for heap in filter(_is_heap, maps)
    ]
    recorded = (int.from_bytes(match[1], "little") for h in heaps for match in _SIGINFO.finditer(h))
    addresses = [at for at in recorded if any(each.start <= at < each.end for each in maps)]
    # Where one thread has recovered from a fault and another has not, the other still stands there.
    return max(addresses, key=lambda address: _stands_at(address, heaps), default=None)


def _is_heap(mapping: Mapping) -> bool:
    is_arena = mapping.start % _ARENA == 0 and mapping.end - mapping.start <= _ARENA
    is_anonymous = not mapping.name or mapping.name.startswith("[anon")
    return mapping.permissions == "rw-p" and (
        mapping.name == "[heap]" or (is_anonymous and is_arena)
    )


def _stands_at(address: int, heaps: list[bytes]) -> bool:
    registers = re.compile(re.escape(struct.pack("<Q", address)) + _RFLAGS, re.DOTALL)
    return any(registers.search(heap) for heap in heaps)
