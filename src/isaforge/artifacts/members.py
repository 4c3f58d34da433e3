"""The files inside an artifact, wherever their bytes lie."""

# An environment has 100,000 files, and a Path for each would double their cost.
# ruff: noqa: PTH123

from __future__ import annotations

import errno
import mmap
import os
import tempfile
from collections.abc import Iterator
from itertools import chain
from typing import Protocol

from isaforge.base.errors import IsaforgeError

HEAD_BYTES = 4096

_LARGEST_IN_MEMORY = 8 << 20
"""A larger binary is mapped from a file, so that only its code and tables ever take memory."""


def one_line(name: str) -> str:
    """A name from a stranger's archive, which could otherwise forge a line of a report."""
    return name.replace("\n", r"\n")


def file_state(status: os.stat_result) -> tuple[int, ...]:
    """What changes when a file is written or replaced, even if its date is then set back."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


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
        if self.size <= _LARGEST_IN_MEMORY:
            return memoryview(b"".join(chunks))
        try:
            return _through_disk(chunks)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise IsaforgeError(
                f"no room in {tempfile.gettempdir()} to unpack {one_line(self.name)}",
                f"free {self.size >> 20} MiB there, or name another folder in TMPDIR",
            ) from error

    def skip(self) -> None:
        for _ in self._chunks:
            pass


class FileMember:
    """A file on disk. Each of its methods may raise `OSError`."""

    def __init__(
        self,
        name: str,
        path: str,
        size: int,
        state: tuple[int, ...] = (),
        *,
        is_inert: bool = False,
    ) -> None:
        self.name = name
        self.size = size
        self.state = state
        self.is_inert = is_inert
        """Its name says that it holds no machine code, so it need not be opened."""
        self._path = path

    def head(self) -> bytes:
        with open(self._path, "rb", buffering=0) as stream:
            return stream.read(HEAD_BYTES)

    def load(self) -> memoryview:
        with open(self._path, "rb") as stream:
            if self.size <= _LARGEST_IN_MEMORY:
                return memoryview(stream.read())
            return memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))

    def skip(self) -> None:
        pass


def _through_disk(chunks: Iterator[bytes]) -> memoryview:
    """The file has no name, so nothing in an archive steers it and no crash leaves it behind."""
    with tempfile.TemporaryFile(prefix="isaforge-") as scratch:
        scratch.writelines(chunks)
        scratch.flush()
        return memoryview(mmap.mmap(scratch.fileno(), 0, access=mmap.ACCESS_READ))
