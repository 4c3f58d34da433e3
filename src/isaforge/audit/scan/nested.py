"""Members that are no binaries, and yet hold native code or may.

Whether a package ever unpacks and runs what it carries in an archive cannot be told. So that code
does not count towards what the package requires, and leaves the verdict unsure unless it is found
to require nothing.
"""

from __future__ import annotations

import bz2
import gzip
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from isaforge.artifacts.archive import (
    ARCHIVE_FAULTS,
    impostor,
    is_plainly_packed,
    tar_members,
    zstd_stream,
)
from isaforge.audit.artifact import Gap
from isaforge.audit.results import BinaryAudit
from isaforge.base.errors import IsaforgeError
from isaforge.binary.formats import HEAD_SIZE, is_binary
from isaforge.isa.features import display

_LIBRARY = re.compile(r"\.(so(\.\d+)*|pyd|dll|dylib)$")
_EXTENSION_MODULE = re.compile(r"(\.(abi3|cpython-[\w-]+)\.so|\.pyd)$")
_COMPRESSED_BINARY = re.compile(r"\.(so(\.\d+)*|pyd|dll|dylib|exe)\.(gz|bz2|xz|zst|lz4|lzma|br)$")
# Many data formats are archives too, so the name has to agree. wget adds a number to a second copy.
_ZIP = re.compile(r"\.(zip|whl|egg|conda|pyz|pex|jar|war|aar|nupkg)(\.\d+)?$")
_TAR = re.compile(r"\.(tar(\.gz|\.bz2|\.zst)?|tgz|tbz2)(\.\d+)?$")
_UNOPENED = re.compile(r"\.(tar\.(xz|lzma|lz4)|txz|7z|rar|deb|rpm)$")
_WEBASSEMBLY, _APPLE_DOUBLE = b"\0asm", b"\0\5\x16\7"

_MOST_BYTES = 512 << 20
_DEEPEST = 3
"""Enough for the tar inside a conda package inside a zip."""


def gap_in(name: str, head: bytes) -> Gap | None:
    """For a member that is neither a binary nor an archive that can be looked into."""
    if _UNOPENED.search(name):
        return Gap(name, "packed", "an archive of a kind that is not opened")
    if _COMPRESSED_BINARY.search(name):
        return Gap(name, "packed", "a compressed binary, which is not unpacked")
    if head.startswith((b"!<arch>\n", b"!<thin>\n")):
        return Gap(name, "static", "a static library, which is not analysed")
    return _gap_in_library(name, head) if _LIBRARY.search(name) else None


def _gap_in_library(name: str, head: bytes) -> Gap | None:
    if found := impostor(head):
        return Gap(name, "damaged", f"{found}, not a binary")
    # Text under such a name is a linker script, or a symbolic link as a zip stores it.
    if b"\0" not in head or head.startswith(_APPLE_DOUBLE):
        return None
    if _EXTENSION_MODULE.search(name) and not head.startswith(_WEBASSEMBLY):
        return Gap(name, "damaged", "an extension module whose header is corrupt")
    return Gap(name, "unknown", "named as a library, but no ELF, PE or Mach-O file")


def is_archive(name: str, head: bytes) -> bool:
    return bool(_TAR.search(name) or (head.startswith(b"PK\3\4") and _ZIP.search(name)))


def gap_in_archive(
    name: str, data: memoryview, audit: Callable[[memoryview], BinaryAudit]
) -> Gap | None:
    search = _Search(audit)
    try:
        search.spend(len(data))
        doubt = search.doubt_in(name, bytes(data), depth=1)
    except IsaforgeError as refusal:
        return Gap(name, "packed", f"an archive that is not read in full: {refusal.message}")
    return Gap(name, "packed", f"an archive in which {doubt}") if doubt else None


class _Search:
    """Looks through an archive, and those inside it, for a reason not to trust it."""

    def __init__(self, audit: Callable[[memoryview], BinaryAudit]) -> None:
        self._audit = audit
        self._left = _MOST_BYTES

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise IsaforgeError(f"it holds more than {_MOST_BYTES >> 20} MiB")

    def doubt_in(self, name: str, archive: bytes, depth: int) -> str | None:
        if depth > _DEEPEST:
            raise IsaforgeError(f"{name} is nested too deeply")
        # A damaged one is test data, from which nothing can load code either.
        with suppress(*ARCHIVE_FAULTS, OSError, ValueError):
            for member, data in self._code_in(name, archive):
                if is_binary(data[:HEAD_SIZE]):
                    doubt = self._doubt_about(member, data)
                else:
                    doubt = self.doubt_in(member, data, depth + 1)
                if doubt:
                    return doubt
        return None

    def _doubt_about(self, name: str, binary: bytes) -> str | None:
        try:
            requires = self._audit(memoryview(binary)).requires
        except IsaforgeError:
            return f"{name} is damaged"
        return f"{name} requires {display(requires)}, if it is ever run" if requires else None

    def _code_in(self, name: str, archive: bytes) -> Iterator[tuple[str, bytes]]:
        """Its binaries and its own archives."""
        is_zip = archive.startswith(b"PK\3\4")
        for member, size, stream in _zip_files(archive) if is_zip else _tar_files(name, archive):
            head = stream.read(HEAD_SIZE)
            wanted = is_binary(head) or is_archive(member, head)
            # To pass over a member of a tar is to unpack it.
            self.spend(size if wanted or not is_zip else 0)
            if wanted:
                yield member, head + stream.read(size)


def _zip_files(data: bytes) -> Iterator[tuple[str, int, IO[bytes]]]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for info in archive.infolist():
            if not is_plainly_packed(info):
                raise IsaforgeError(f"{info.filename} is encrypted, or not compressed by deflate")
            with archive.open(info) as stream:
                yield info.filename, info.file_size, stream


def _tar_files(name: str, data: bytes) -> Iterator[tuple[str, int, IO[bytes]]]:
    stream: IO[bytes] = io.BytesIO(data)
    if data.startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=stream)  # type: ignore[assignment]
    elif data.startswith(b"BZh"):
        stream = bz2.BZ2File(stream)
    elif data.startswith(b"\x28\xb5\x2f\xfd"):
        stream = zstd_stream(stream)
    for info, content in tar_members(stream, Path(name)):
        yield info.name, info.size, content
