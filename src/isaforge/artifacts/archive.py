"""Reading archives that strangers made: limits, member names, checksums and plain messages."""

from __future__ import annotations

import copy
import errno
import re
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from isal import isal_zlib

from isaforge.artifacts.members import one_line
from isaforge.base.compression import zstd
from isaforge.base.errors import IsaforgeError

MAX_UNPACKED_BYTES = 32 << 30
MAX_MEMBERS = 250_000
MAX_METADATA_BYTES = 64 << 20
CHUNK_BYTES = 1 << 20

_HTML_PAGE = "an HTML page"
_DOWNLOAD_AGAIN = "download it again"
_ONLY_IF_TRUSTED = "if you trust it, unpack it yourself and audit the folder"
_ZIP64_END = struct.Struct("<32xQ")
# zipfile raises the built-in ones for headers that it cannot make sense of.
ARCHIVE_FAULTS: tuple[Any, ...] = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    isal_zlib.error,
    zstd.ZstdError,
    struct.error,
    EOFError,
    NotImplementedError,
    UnicodeDecodeError,
)


class Allowance:
    """Counts an archive's members against the limits, and refuses names that lead outside it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._members = 0
        self._bytes = 0

    def admit(self, name: str, size: int) -> None:
        if re.match(r"[/\\]|[A-Za-z]:", name) or ".." in re.split(r"[/\\]", name):
            raise IsaforgeError(
                f"{self._path} has a member that would be unpacked outside its folder: "
                + one_line(name),
                "do not install it; tell whoever published it",
            )
        self.spend(members=1, size=size)

    def spend(self, *, members: int = 0, size: int = 0) -> None:
        self._members += members
        self._bytes += size
        if self._members > MAX_MEMBERS:
            raise IsaforgeError(
                f"{self._path} has more members than the limit of {MAX_MEMBERS:,}", _ONLY_IF_TRUSTED
            )
        if self._bytes > MAX_UNPACKED_BYTES:
            raise IsaforgeError(
                f"{self._path} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB",
                _ONLY_IF_TRUSTED,
            )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the faults of the archive at `path` into an error that names it."""
    try:
        yield
    except ARCHIVE_FAULTS as error:
        raise _unreadable(path, error) from error
    except OSError as error:
        # bz2 reports bad data, and a file a seek before its start, as errors of the system.
        if error.errno in (None, errno.EINVAL) and not error.filename:
            raise _unreadable(path, error) from error
        raise


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open a zip that keeps the limits. A fault in reading it becomes an `IsaforgeError`."""
    with path.open("rb") as stream, reading(path):
        # Python takes seconds to list a million members, so their number is checked first.
        Allowance(path).spend(members=_stated_members(stream))
        with zipfile.ZipFile(stream) as archive:
            allowance = Allowance(path)
            for info in archive.infolist():
                allowance.admit(info.filename, info.file_size)
                if not is_plainly_packed(info):
                    raise IsaforgeError(
                        f"{path}: {one_line(info.filename)} is encrypted,"
                        " or compressed but not by deflate",
                        _ONLY_IF_TRUSTED,
                    )
                if not info.filename or not 0 <= info.header_offset < 1 << 62:
                    raise zipfile.BadZipFile("its list of members is damaged")
            yield archive


def is_plainly_packed(info: zipfile.ZipInfo) -> bool:
    """zipfile puts no bound on what one read of bzip2 or LZMA unpacks to, and no wheel has them."""
    plain_methods = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED
    return info.compress_type in plain_methods and not info.flag_bits & 1


def zip_chunks(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[bytes]:
    """A member's content, piece by piece. Its size and checksum are checked at the end."""
    size = checksum = 0
    deflated = info.compress_type == zipfile.ZIP_DEFLATED
    with archive.open(as_stored(info) if deflated else info) as stream:
        for chunk in _inflated(stream) if deflated else chunks_of(stream):
            size += len(chunk)
            if size > info.file_size:
                break
            checksum = isal_zlib.crc32(chunk, checksum)
            yield chunk
    if (size, checksum) != (info.file_size, info.CRC):
        raise zipfile.BadZipFile(f"{one_line(info.filename)} does not match its size and checksum")


def tar_members(stream: IO[bytes], path: Path) -> Iterator[tuple[tarfile.TarInfo, IO[bytes]]]:
    """The regular files of a tar, each of which must be read before the next is asked for."""
    allowance = Allowance(path)
    with tarfile.open(fileobj=stream, mode="r:", tarinfo=_BoundedHeader, encoding="utf-8") as tar:
        while info := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # it would keep every header
            allowance.admit(info.name, info.size)
            if info.isfile() and (content := tar.extractfile(info)):
                yield info, content
    # tarfile takes a damaged header for the end. Reading on also reaches the checksums.
    for chunk in chunks_of(stream):
        allowance.spend(size=len(chunk))
        if chunk.count(0) != len(chunk):
            raise tarfile.ReadError("a member's header is damaged")


def zstd_stream(stream: IO[bytes]) -> IO[bytes]:
    unpacked: IO[bytes] = zstd.open(stream, "rb")  # type: ignore[assignment, unused-ignore]
    return unpacked


def chunks_of(stream: IO[bytes]) -> Iterator[bytes]:
    while chunk := stream.read(CHUNK_BYTES):
        yield chunk


def read_metadata(stream: IO[bytes], origin: str) -> bytes:
    """All of a file that ought to be small."""
    data = stream.read(MAX_METADATA_BYTES + 1)
    if len(data) > MAX_METADATA_BYTES:
        raise IsaforgeError(
            f"{origin} is over the limit of {MAX_METADATA_BYTES >> 20} MiB for metadata",
            "do not install it; tell whoever published it",
        )
    return data


def impostor(head: bytes) -> str | None:
    """What a failed download or checkout left in place of a file that begins with `head`."""
    if re.match(rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)", head):
        return _HTML_PAGE
    return "a Git LFS pointer" if head.startswith(b"version https://git-lfs") else None


class _BoundedHeader(tarfile.TarInfo):
    """tarfile reads an extended header into memory whole, whatever size it states."""

    def _proc_member(self, tar: tarfile.TarFile) -> Any:
        if self.size < 0 or (self.size > CHUNK_BYTES and not self.isfile()):
            raise tarfile.ReadError("a member's header is damaged")
        return super()._proc_member(tar)  # type: ignore[misc]


def as_stored(info: zipfile.ZipInfo) -> zipfile.ZipInfo:
    """The same member with its compression hidden, so that zipfile hands over its raw bytes."""
    raw = copy.copy(info)
    raw.compress_type, raw.file_size = zipfile.ZIP_STORED, info.compress_size
    del raw.CRC
    return raw


def _inflated(raw: IO[bytes]) -> Iterator[bytes]:
    inflater = isal_zlib.decompressobj(-15)
    while not inflater.eof:
        data = inflater.unconsumed_tail or raw.read(CHUNK_BYTES // 8)
        if chunk := inflater.decompress(data, CHUNK_BYTES):
            yield chunk
        elif not data:
            return


def _stated_members(stream: IO[bytes]) -> int:
    """The count in a zip64 end record. Without one there are at most 65,535."""
    stream.seek(max(0, stream.seek(0, 2) - 98))
    tail = stream.read()
    return int(_ZIP64_END.unpack_from(tail)[0]) if tail.startswith(b"PK\x06\x06") else 0


def _unreadable(path: Path, error: Exception) -> IsaforgeError:
    with path.open("rb") as stream:
        head = stream.read(512)
    if not head:
        return IsaforgeError(f"{path} is empty", _DOWNLOAD_AGAIN)
    if found := impostor(head):
        page = "the server sent an error or a login page: read it, then download the file again"
        remedy = page if found == _HTML_PAGE else "run `git lfs pull`"
        return IsaforgeError(f"{path} is {found}, not an archive", remedy)
    if not head.startswith((b"PK", b"BZh")):
        return IsaforgeError(f"{path} is not the kind of archive its name says", _DOWNLOAD_AGAIN)
    cause = "its list of members is missing" if "not a zip file" in str(error) else str(error)
    return IsaforgeError(
        f"{path} is cut off or corrupt: {cause or 'it ends early'}", _DOWNLOAD_AGAIN
    )
