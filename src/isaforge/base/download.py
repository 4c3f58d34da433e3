"""Downloads: tried again where that can help, held to their checksum, and kept in the cache.

An address is a URL or a local path. Servers are reached with pip's settings, unless the caller
passes a session that has others.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import unquote, urlsplit

from isaforge.base.files import cache_dir, replacing
from isaforge.base.network.errors import (
    ForbiddenError as ForbiddenError,
    NotFoundError as NotFoundError,
    RefusedError as RefusedError,
    TransferError,
)
from isaforge.base.network.pip_settings import pip_settings
from isaforge.base.progress import SILENT, Progress
from isaforge.base.text import redact

if TYPE_CHECKING:
    from requests import Response

    from isaforge.base.network.session import Session

_T = TypeVar("_T")

_AS_STORED = {"Accept-Encoding": "identity"}
_PARTIAL = 206


@dataclass(frozen=True)
class RemoteFile:
    """A file that a channel or an index offers."""

    url: str
    checksum: str | None = None
    """SHA-256 or MD5, in hexadecimal."""
    size: int | None = None

    @property
    def name(self) -> str:
        if path := local_path(self.url):
            return path.name
        path_part = unquote(urlsplit(self.url).path).replace("\\", "/")
        return PurePosixPath(path_part).name.lstrip(".") or "download"


@dataclass(frozen=True)
class Page:
    url: str
    """Where it came from in the end, after redirects."""
    content_type: str
    content: bytes


def local_path(address: str) -> Path | None:
    """The path that an address names, or None where it is remote."""
    if address.startswith("file:"):
        from urllib.request import url2pathname

        return Path(url2pathname(urlsplit(address).path))
    return None if "://" in address else Path(address)


def fetch(address: str, *, accept: str = "*/*", session: Session | None = None) -> Page:
    """Read a small document, uncached."""
    if path := local_path(address):
        return Page(_existing(path).resolve().as_uri(), "", path.read_bytes())

    def page(response: Response) -> Page:
        return Page(response.url, response.headers.get("Content-Type", ""), response.content)

    return _exchange("GET", address, lambda: {"Accept": accept}, page, session)


def headers_of(url: str, *, session: Session | None = None) -> Mapping[str, str]:
    """What a server says of a file, without sending it."""
    return _exchange("HEAD", url, lambda: _AS_STORED, lambda response: response.headers, session)


def fetch_range(url: str, start: int, end: int, *, session: Session | None = None) -> bytes | None:
    """The bytes from `start` up to `end`, or None where the server sends only whole files."""

    def part(response: Response) -> bytes | None:
        return response.content if response.status_code == _PARTIAL else None

    headers = _AS_STORED | {"Range": f"bytes={start}-{end - 1}"}
    return _exchange("GET", url, lambda: headers, part, session)


def download(
    file: RemoteFile,
    *,
    into: Path | None = None,
    progress: Progress = SILENT,
    session: Session | None = None,
) -> Path:
    """A verified copy of a file, in the cache or in the folder `into`. A local file stays put."""
    if path := local_path(file.url):
        _verify(file, _existing(path))
        return path
    if into is None and (path := cached(file)):
        return path
    target = into / file.name if into else _cache_path(file)
    with replacing(target) as scratch:
        headers, save = (
            partial(_headers_for, file, scratch),
            partial(_save, file, scratch, progress),
        )
        _exchange("GET", file.url, headers, save, session)
    return target


def cached(file: RemoteFile) -> Path | None:
    """The copy that an earlier download verified, if there is one."""
    path = _cache_path(file)
    whole = file.checksum and path.is_file() and file.size in (None, path.stat().st_size)
    return path if whole else None


def _cache_path(file: RemoteFile) -> Path:
    key = hashlib.sha256((file.checksum or redact(file.url)).lower().encode()).hexdigest()
    return cache_dir("downloads") / key[:32] / file.name


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise NotFoundError(f"{path} does not exist", "check the path")
    return path


def _verify(file: RemoteFile, path: Path) -> None:
    if not file.checksum:
        return
    with path.open("rb") as stream:
        found = hashlib.file_digest(stream, "md5" if len(file.checksum) == 32 else "sha256")
    if found.hexdigest() != file.checksum.lower():
        raise TransferError(
            f"{redact(file.url)} does not match its checksum: "
            f"expected {file.checksum}, found {found.hexdigest()}",
            "run the command again; if this stays, the file or its index is damaged",
        )


def _headers_for(file: RemoteFile, path: Path) -> Mapping[str, str]:
    """Where a checksum will vouch for the whole, go on from the part that is in `path`."""
    have = path.stat().st_size if file.checksum and path.exists() else 0
    if have and have != file.size:
        return _AS_STORED | {"Range": f"bytes={have}-"}
    return {} if file.name.endswith(".json") else _AS_STORED


def _save(file: RemoteFile, path: Path, progress: Progress, response: Response) -> None:
    from isaforge.base.network.waiting import stop_if_abandoned

    if file.name.endswith("gz"):
        # Some servers call a .tar.gz an encoded .tar, but its checksum is that of the .gz.
        response.raw.headers.discard("Content-Encoding")
    size = int(response.headers.get("Content-Length", 0)) or file.size
    with (
        path.open("ab" if response.status_code == _PARTIAL else "wb") as stream,
        progress.task(f"Downloading {file.name}", size, in_bytes=True) as advance,
    ):
        for chunk in response.iter_content(1 << 16):
            stop_if_abandoned()
            advance(stream.write(chunk))
    try:
        _verify(file, path)
    except TransferError:
        path.unlink()
        raise


def _exchange(
    method: str,
    url: str,
    headers: Callable[[], Mapping[str, str]],
    read: Callable[[Response], _T],
    session: Session | None,
) -> _T:
    # A run that finds everything in the cache is spared the import of requests.
    from isaforge.base.network.exchange import exchange

    return exchange(method, url, headers, read, session or pip_settings().session)
