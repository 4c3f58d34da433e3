"""What the audit needs to know of a binary, whatever its format.

Every address is a virtual address as the file states it, before any relocation. The two tables
that can hold millions of rows are flat arrays of pairs.
"""

from __future__ import annotations

import re
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from isaforge.base.errors import IsaforgeError

X86_64 = "x86_64"
MODULE_ENTRIES = ("PyInit_", "PyInitU_", "PyModExport_", "PyModExportU_")
"""How the names of a Python module's entries begin."""

Kind = Literal["executable", "library", "object"]


@dataclass(frozen=True)
class Region:
    """A stretch of the address space, and where in the file its bytes are."""

    address: int
    size: int
    offset: int

    @property
    def end(self) -> int:
        return self.address + self.size


@dataclass(frozen=True)
class Entry:
    """A function that runs when the binary is loaded, imported or started."""

    address: int
    kind: Literal["constructor", "module", "start"]
    """`module`: one of `MODULE_ENTRIES`. `start`: where a program begins."""


def _no_names(addresses: Collection[int]) -> Mapping[int, str]:
    return {}


@dataclass(frozen=True, eq=False)
class Image:
    """An executable or library. For another architecture only the first four fields are set."""

    format: str
    """`ELF`, `PE` or `Mach-O`."""
    architecture: str
    kind: Kind
    data: memoryview
    """The bytes that every `Region.offset` counts from."""

    code: tuple[Region, ...] = ()
    """The executable sections, stubs for imports included."""
    segments: tuple[Region, ...] = ()
    """All that is loaded from the file."""
    variables: tuple[range, ...] = ()
    """The addresses of writable data, zero-filled data included."""
    functions: array[int] = field(default_factory=lambda: array("Q"))
    """Start, end, start, end... in any order. The sweep divides the code that they leave out."""
    pointers: array[int] = field(default_factory=lambda: array("Q"))
    """Slot, target, slot, target... in any order: data that holds an address in this binary."""
    imports: Mapping[int, str] = field(default_factory=dict)
    """By slot, the symbol of another library whose address the loader puts there."""
    exports: Mapping[int, str] = field(default_factory=dict)
    """By address, the functions that other binaries can call."""
    entries: tuple[Entry, ...] = ()
    resolvers: tuple[int, ...] = ()
    """The functions that the loader asks which version of a function to use (ifunc)."""
    name_functions: Callable[[Collection[int]], Mapping[int, str]] = _no_names
    """Looks up, in the full symbol table, the names of the functions that start at addresses."""

    name_variables: Callable[[Collection[int]], Mapping[int, str]] = _no_names
    """Looks up the names by which other binaries can read the variables at addresses."""
    aliases: Callable[[Collection[int]], Iterable[str]] | None = None
    """Looks up every name of the exports at addresses, where one may have several."""
    strings: tuple[Region, ...] = ()
    """Where a Linux binary keeps its text constants."""

    soname: str | None = None
    needed: tuple[str, ...] = ()
    """The file names, without folders, of the libraries that are loaded with it."""
    declared: frozenset[str] = frozenset()
    """The features that its headers say it needs."""
    assumed: frozenset[str] = frozenset()
    """The features of every CPU that its operating system runs on."""
    cuda_sections: tuple[memoryview, ...] = ()
    unanalysed: tuple[str, ...] = ()
    """Code that the reader knows to be out of reach, each as a sentence."""

    def code_at(self, address: int, size: int) -> bytes:
        """Up to `size` bytes of code from `address`; none if no code is there."""
        return self._read(self.code, address, size)

    def bytes_at(self, address: int, size: int) -> bytes:
        """Up to `size` bytes from `address`, before relocation; none if the file holds none."""
        return self._read(self.segments, address, size)

    def find(self, pattern: re.Pattern[bytes], regions: Iterable[Region]) -> Iterator[int]:
        """The addresses at which a pattern matches."""
        for region in regions:
            contents = self.data[region.offset : region.offset + region.size]
            yield from (region.address + found.start() for found in pattern.finditer(contents))

    def export_names(self, addresses: Collection[int]) -> Iterable[str]:
        return self.aliases(addresses) if self.aliases else map(self.exports.__getitem__, addresses)

    def _read(self, regions: tuple[Region, ...], address: int, size: int) -> bytes:
        for region in regions:
            if region.address <= address < region.end:
                start = region.offset + address - region.address
                return bytes(self.data[start : start + min(size, region.end - address)])
        return b""


class CorruptBinaryError(IsaforgeError):
    """The bytes begin as a binary does, but cannot be read as one."""

    def __init__(self, format: str, cause: str) -> None:
        super().__init__(f"cut-off or corrupt {format} file: {cause}", "get the file again")
        self._arguments = (format, cause)

    def __reduce__(self) -> tuple[type[CorruptBinaryError], tuple[str, str]]:
        return type(self), self._arguments
