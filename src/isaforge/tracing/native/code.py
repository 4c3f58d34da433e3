"""Seeing to each stretch of code as a process maps it, and noting the code that gets no traps."""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Callable
from dataclasses import replace
from io import FileIO
from pathlib import Path

from isaforge.binary.image import CorruptBinaryError
from isaforge.tracing import ptrace
from isaforge.tracing.native import calls
from isaforge.tracing.native.calls import Steps
from isaforge.tracing.native.probes import Probes
from isaforge.tracing.native.traps import NotCodeError, Traps
from isaforge.tracing.ptrace import Mapping, Registers
from isaforge.tracing.trace import is_generated

_MAP_STACK = 0x20000
_KERNELS_OWN = ("[vdso]", "[vsyscall]", "[uprobes]", "[stack]")


class MappedCode:
    def __init__(
        self, traps: Traps, probes: Probes | None, program_of: Callable[[int], str]
    ) -> None:
        """`probes` is for a machine without CPUID faulting."""
        self.escaped: dict[str, None] = {}
        """A sentence for each program or library that should have had traps, and has none."""
        self._generators: dict[str, None] = {}
        self._unread: dict[str, str] = {}
        self._traps, self._probes, self._program_of = traps, probes, program_of

    def blind_spots(self) -> tuple[str, ...]:
        spots = [f"the code of {name}: {cause}" for name, cause in self._unread.items()]
        if self._generators:
            names = ", ".join(sorted({Path(name).name for name in self._generators}))
            asking = ", and whose CPUID may get this machine's answers" if self._probes else ""
            spots.insert(0, f"code that {names} generated, which has no traps{asking}")
        return tuple(spots)

    def on_exec(self, process: int) -> None:
        """The kernel has mapped the program and its loader."""
        program = Path(f"/proc/{process}/exe")
        name = str(program.readlink())
        for mapping in ptrace.mappings(process):
            if "x" in mapping.permissions and mapping.inode:
                self._see_to(process, mapping, str(program) if mapping.name == name else None)

    def on_mmap(self, thread: int, registers: Registers) -> Steps[None]:
        _, size, protection, flags, descriptor, offset = calls.arguments_of(registers)
        if flags & mmap.MAP_ANONYMOUS:
            if not flags & _MAP_STACK:
                self._generators[self._program_of(thread)] = None
                if self._probes:
                    yield from self._probes.on_mmap(thread, size, protection)
        elif (start := (yield from calls.finish(thread))) >= 0:
            file = Path(f"/proc/{thread}/fd/{ctypes.c_int32(descriptor).value}")
            permissions = "r-xs" if flags & mmap.MAP_SHARED else "r-xp"
            end = start + size + -size % mmap.PAGESIZE
            name = str(file.readlink())
            mapping = Mapping(start, end, permissions, offset, name, file.stat().st_ino)
            self._see_to(thread, mapping, str(file))

    def on_mprotect(self, thread: int, registers: Registers) -> None:
        """The traps go in first, so that no other thread runs the code without them."""
        start, end = registers.rdi, registers.rdi + registers.rsi
        for mapping in ptrace.mappings(thread, start, end):
            if "x" not in mapping.permissions and mapping.name not in _KERNELS_OWN:
                self._see_to(thread, _part_of(mapping, start, end))
                if self._probes and "w" in mapping.permissions and is_generated(mapping.name):
                    self._probes.on_mprotect(thread, start, end - start)

    def _see_to(self, thread: int, mapping: Mapping, path: str | None = None) -> None:
        try:
            if not mapping.inode:
                raise NotCodeError
            if mapping.permissions.endswith("s"):
                raise NotCodeError("it is mapped as shared, so a trap would change the file")
            with _opened(thread, mapping, path) as file:
                self._traps.set_in(thread, file.fileno(), mapping)
        except CorruptBinaryError as error:
            self.escaped[f"{mapping.name} ran without traps: {error.message}"] = None
        except NotCodeError as error:
            # Some programs write code to a file that has no name, and map that twice.
            if is_generated(mapping.name) or mapping.name.endswith(" (deleted)"):
                self._generators[self._program_of(thread)] = None
            else:
                self._unread[mapping.name] = str(error)


def _opened(thread: int, mapping: Mapping, path: str | None) -> FileIO:
    try:
        return FileIO(path or f"/proc/{thread}/root{mapping.name}")
    except OSError as error:
        raise NotCodeError(error.strerror) from error


def _part_of(mapping: Mapping, start: int, end: int) -> Mapping:
    start, end = max(start, mapping.start), min(end + -end % mmap.PAGESIZE, mapping.end)
    return replace(mapping, start=start, end=end, offset=mapping.offset + start - mapping.start)
