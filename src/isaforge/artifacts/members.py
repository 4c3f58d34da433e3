"""The files inside an artifact, wherever their bytes lie."""

# An environment has 100,000 files, and a Path for each would double their cost.
# ruff: noqa: PTH123

from __future__ import annotations

import mmap
import tempfile
from collections.abc import Iterator
from itertools import chain
from typing import Protocol

HEAD_BYTES = 4096

_LARGEST_AS_BYTES = 1 << 20
_LARGEST_IN_MEMORY = 1 << 30


class Member(Protocol):
    """A file in an artifact. Its reader calls `head`, and then either `load` or `skip`."""

    name: str
    size: int

    def head(self) -> bytes:
        """Enough of its start to tell what it is."""

    def load(self) -> memoryview:
        """All of it. The memory is given back when the last view of it goes."""

    def skip(self) -> None:
        """Leave it, having made sure that it is sound."""


class PackedMember:
    """A member of an archive, which can be read once, from its start."""

    def __init__(self, name: str, size: int, chunks: Iterator[bytes]) -> None:
        self.name = name
        self.size = size
        self._chunks = chunks
        self._start = b""

    def head(self) -> bytes:
        while len(self._start) < HEAD_BYTES and (chunk := next(self._chunks, b"")):
            self._start += chunk
        return self._start[:HEAD_BYTES]

    def load(self) -> memoryview:
        chunks = chain([self._start], self._chunks)
        if self.size <= _LARGEST_AS_BYTES:
            return memoryview(b"".join(chunks))
        if self.size > _LARGEST_IN_MEMORY:
            return _through_disk(chunks)
        # A mapping goes back to the system at once, where a freed buffer may stay in the heap.
        memory = mmap.mmap(-1, self.size, access=mmap.ACCESS_COPY)
        for chunk in chunks:
            memory.write(chunk)
        return memoryview(memory).toreadonly()

    def skip(self) -> None:
        for _ in self._chunks:
            pass


class FileMember:
    """A file on disk. Each of its methods may raise `OSError`."""

    def __init__(self, name: str, path: str, size: int) -> None:
        self.name = name
        self.size = size
        self._path = path

    def head(self) -> bytes:
        with open(self._path, "rb", buffering=0) as stream:
            return stream.read(HEAD_BYTES)

    def load(self) -> memoryview:
        with open(self._path, "rb") as stream:
            if self.size <= _LARGEST_AS_BYTES:
                return memoryview(stream.read())
            return memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))

    def skip(self) -> None:
        pass


def _through_disk(chunks: Iterator[bytes]) -> memoryview:
    """Most of a giant library is GPU code or debugging data that the audit never touches."""
    with tempfile.TemporaryFile(prefix="isaforge-") as scratch:
        scratch.writelines(chunks)
        scratch.flush()
        return memoryview(mmap.mmap(scratch.fileno(), 0, access=mmap.ACCESS_READ))
