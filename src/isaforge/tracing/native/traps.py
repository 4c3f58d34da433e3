"""Traps in processes' private copies of their code. No file is ever written."""

from __future__ import annotations

import mmap
import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from isaforge.binary.decoding.sites import MOST_KINDS, Edit, Site, SiteKind, Sites
from isaforge.tracing import ptrace
from isaforge.tracing.native.cache import SiteCache, identity
from isaforge.tracing.native.imitation import Imitation
from isaforge.tracing.ptrace import Mapping
from isaforge.tracing.trace import Fault, is_generated

_ELF64 = b"\x7fELF\x02\x01"
_DELETED = " (deleted)"
# So many bytes tell an instruction, of which these may be other sites' edits.
_ENOUGH, _EDITED = 10, (Edit.TRAP, Edit.BREAKPOINT, 0x40)


class NotCodeError(Exception):
    """What is mapped as code is no program or library that could be given traps."""


@dataclass
class _Library:
    name: str
    sites: Sites
    edits: bytearray
    """What each kind of site gets in the next process that maps the file."""


@dataclass(frozen=True)
class Hit:
    """A site at which a thread has faulted."""

    library: _Library
    site: Site
    is_copy: bool = False

    @property
    def features(self) -> frozenset[str]:
        return self.library.sites.kinds[self.site.kind].features

    def restored(self, fault: Fault) -> Fault:
        return replace(fault, code=bytes([self.site.first_byte]) + fault.code[1:])


class Traps:
    def __init__(self, imitation: Imitation) -> None:
        self.cache = SiteCache()
        self._imitation = imitation
        self._retried: dict[int, int] = {}
        self._by_identity: dict[str, _Library] = {}
        self._by_name: dict[str, list[_Library]] = defaultdict(list)

    def set_in(self, thread: int, file: int, mapping: Mapping) -> None:
        """Set the traps of a mapping, whose file we have open. Raises CorruptBinaryError."""
        key = identity(file)
        if key not in self._by_identity:
            self._by_identity[key] = self._library(file, key, mapping.name)
        library, namesakes = self._by_identity[key], self._by_name[_plain(mapping.name)]
        if not any(each is library for each in namesakes):
            namesakes.insert(0, library)
        _apply(thread, mapping, library.sites, bytes(library.edits))

    def hit_at(self, fault: Fault) -> Hit | None:
        for library in self._by_name.get(_plain(fault.mapped), ()):
            if site := library.sites.at(fault.offset):
                return Hit(library, site)
        if is_generated(fault.mapped) and fault.code[:1] == bytes([Edit.TRAP]):
            copies = (_copied(fault, library) for library in self._by_identity.values())
            return next(filter(None, copies), None)
        return None

    def disarm(self, thread: int, fault: Fault, hit: Hit) -> bool:
        """If the thread may go on, remove every trap of the hit's kind in its file, for good."""
        missing = self._imitation.cpu.lacks(hit.features)
        if hit.features <= self._imitation.passable:
            edit = Edit.RESTORE
        else:
            edit = Edit.DROP_REP if missing == {"lzcnt"} else Edit.TRAP
        if not missing or edit == Edit.TRAP:
            return False
        if fault.code[:1] != bytes([Edit.TRAP]):
            # Another thread has just had the trap removed, or else the fault is a real one.
            if self._retried.get(thread) == fault.address:
                return False
            self._retried[thread] = fault.address
        edits = bytearray(MOST_KINDS)
        edits[hit.site.kind] = edit
        hit.library.edits[hit.site.kind] = Edit.LEAVE if edit == Edit.RESTORE else edit
        if hit.is_copy:
            end = fault.address + len(fault.code)
            mappings = [Mapping(fault.address, end, "", hit.site.offset, fault.mapped, 0)]
        else:
            mappings = ptrace.mappings(thread, fault.address, fault.address + 1)
        for mapping in mappings:
            _apply(thread, mapping, hit.library.sites, bytes(edits))
        return True

    def left_alone(self) -> tuple[tuple[str, int], ...]:
        """For each file, how many places would have had a trap if they were surely code."""
        counts = {
            library.name: sum(kind.doubtful for kind in library.sites.kinds if self._misses(kind))
            for library in self._by_identity.values()
        }
        return tuple((name, count) for name, count in counts.items() if count)

    def _misses(self, kind: SiteKind) -> bool:
        return self._edit(kind) == Edit.TRAP or (kind.asks_cpu and not self._imitation.faulting)

    def _library(self, file: int, key: str, name: str) -> _Library:
        if os.pread(file, len(_ELF64), 0) != _ELF64:
            raise NotCodeError("it is not an ELF file")
        sites = self.cache.sites_of(file, key)
        edits = bytearray(map(self._edit, sites.kinds)).ljust(MOST_KINDS, b"\0")
        return _Library(_plain(name), sites, edits)

    def _edit(self, kind: SiteKind) -> Edit:
        cpu = self._imitation.cpu
        if kind.asks_cpu:
            # Even with faulting: that raises SIGSEGV, whose handler other threads may be using.
            return Edit.BREAKPOINT
        if not kind.features:
            # Code that is let use BMI1 relies on a true TZCNT.
            is_true = "bmi1" in cpu.features | self._imitation.passable
            return Edit.LEAVE if is_true else Edit.DROP_REP
        return Edit.TRAP if cpu.lacks(kind.features) else Edit.LEAVE


def _apply(thread: int, mapping: Mapping, sites: Sites, edits: bytes) -> None:
    shift = mapping.start - mapping.offset
    with ptrace.open_memory(thread) as memory:
        for start, end in sites.spans(mapping.offset, mapping.end - shift, edits):
            code = bytearray(os.pread(memory.fileno(), end - start, start + shift))
            sites.overwrite(code, start, edits)
            os.pwrite(memory.fileno(), code, start + shift)


def _copied(fault: Fault, library: _Library) -> Hit | None:
    """The site that a trap came from, if the program has copied it from this library."""
    following = (b"." if byte in _EDITED else b"\\x%02x" % byte for byte in fault.code[1:_ENOUGH])
    pattern = re.compile(b".(?=%s)" % b"".join(following), re.DOTALL)
    with suppress(OSError), Path(library.name).open("rb") as file:
        for match in pattern.finditer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)):
            if site := library.sites.at(match.start()):
                return Hit(library, site, is_copy=True)
    return None


def _plain(name: str) -> str:
    return name.removesuffix(_DELETED)
