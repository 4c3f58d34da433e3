"""Breakpoints in the CPU probes that programs generate, for machines without CPUID faulting.

A language that has no way to write CPUID copies a few bytes into a page and calls them, as Polars,
archspec and py-cpuinfo do. Anything longer is a compiler's, and is left alone.
"""

from __future__ import annotations

import mmap

from isaforge.binary.decoding.sites import MOST_KINDS, Edit
from isaforge.tracing import ptrace
from isaforge.tracing.native import calls
from isaforge.tracing.native.calls import Steps
from isaforge.tracing.native.seccomp import Call

_PROTECTION = 2
_QUESTIONS = (b"\x0f\xa2", b"\x0f\x01\xd0")


class Probes:
    def __init__(self) -> None:
        self._withheld: dict[int, int] = {}
        """By address, the protection that was asked for a page which cannot be executed yet."""

    def on_mmap(self, thread: int, size: int, protection: int) -> Steps[None]:
        """The page is still empty, so have it fault when it is first called."""
        if size <= mmap.PAGESIZE and protection & mmap.PROT_WRITE:
            calls.set_argument(thread, _PROTECTION, protection & ~mmap.PROT_EXEC)
            if (page := (yield from calls.finish(thread))) >= 0:
                self._withheld[page] = protection
            calls.set_argument(thread, _PROTECTION, protection)

    def on_mprotect(self, thread: int, start: int, size: int) -> None:
        if size <= mmap.PAGESIZE:
            _set_breakpoints(thread, start)

    def admits(self, thread: int, address: int) -> Steps[bool]:
        """If a fault is the first call into such a page, prepare the page, and say so."""
        page = address - address % mmap.PAGESIZE
        if page not in self._withheld or ptrace.registers(thread).rip != address:
            return False
        found = ptrace.mappings(thread, page, page + 1)
        if not any("w" in mapping.permissions for mapping in found):
            return False
        _set_breakpoints(thread, address)
        arguments = (page, mmap.PAGESIZE, self._withheld[page])
        return (yield from calls.call(thread, Call.MPROTECT, *arguments)) == 0


def _set_breakpoints(thread: int, entry: int) -> None:
    code = ptrace.read_memory(thread, entry, mmap.PAGESIZE - entry % mmap.PAGESIZE)
    if any(question in code for question in _QUESTIONS):
        from isaforge.binary.decoding.site_search import sites_of_function

        sites, edited = sites_of_function(code), bytearray(code)
        edits = bytes(Edit.BREAKPOINT if kind.asks_cpu else Edit.LEAVE for kind in sites.kinds)
        sites.overwrite(edited, 0, edits.ljust(MOST_KINDS, b"\0"))
        for offset, (old, new) in enumerate(zip(code, edited, strict=True)):
            if old != new:
                ptrace.write_memory(thread, entry + offset, bytes([new]))
