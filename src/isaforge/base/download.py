"""Downloads: tried again where that can help, held to their checksum, and kept in the cache.

An address is a URL or a local path. Servers are reached with pip's settings, unless the caller
passes a session that has others.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeVar
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import requests
from urllib3 import Retry
from urllib3.exceptions import MaxRetryError

from isaforge.base.errors import IsaforgeError
from isaforge.base.files import cache_dir, replacing
from isaforge.base.network.pip_settings import pip_settings
from isaforge.base.network.session import PASSING_FAULTS, Session
from isaforge.base.network.waiting import interruptibly, stop_if_abandoned
from isaforge.base.progress import SILENT, Progress
from isaforge.base.text import redact

_T = TypeVar("_T")

_AS_STORED = {"Accept-Encoding": "identity"}
_CHECK_NETWORK = "check the address, the network and the proxy settings, then run the command again"
_CHECK_LOGIN = "check the address, and your credentials for it"


class RefusedError(IsaforgeError):
    """A request that is no use to repeat."""


class NotFoundError(RefusedError):
    """There is nothing at an address."""


class ForbiddenError(NotFoundError):
    """HTTP 403, which S3 and servers like it also answer for a file that they lack."""


class _TransferError(IsaforgeError):
    """A body that came cut off or damaged. The session itself tries again after other faults."""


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
        return Path(url2pathname(urlsplit(address).path))
    return None if "://" in address else Path(address)


def fetch(address: str, *, accept: str = "*/*", session: Session | None = None) -> Page:
    """Read a small document, uncached."""
    if path := local_path(address):
        return Page(_existing(path).resolve().as_uri(), "", path.read_bytes())

    def attempt() -> Page:
        with _request("GET", address, {"Accept": accept}, session) as response:
            return Page(response.url, response.headers.get("Content-Type", ""), response.content)

    return _until_whole(attempt, session)


def headers_of(url: str, *, session: Session | None = None) -> Mapping[str, str]:
    """What a server says of a file, without sending it."""

    def attempt() -> Mapping[str, str]:
        with _request("HEAD", url, _AS_STORED, session) as response:
            return response.headers

    return _until_whole(attempt, session)


def fetch_range(url: str, start: int, end: int, *, session: Session | None = None) -> bytes | None:
    """The bytes from `start` up to `end`, or None where the server sends only whole files."""

    def attempt() -> bytes | None:
        headers = _AS_STORED | {"Range": f"bytes={start}-{end - 1}"}
        with _request("GET", url, headers, session) as response:
            return response.content if response.status_code == 206 else None

    return _until_whole(attempt, session)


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
        _until_whole(lambda: _transfer(file, scratch, progress, session), session)
    return target


@contextmanager
def _request(
    method: str, url: str, headers: Mapping[str, str], session: Session | None = None
) -> Iterator[requests.Response]:
    """A good response, whose body is still to be read. Any failure is an `IsaforgeError`."""
    session = session or pip_settings().session
    with _explained(url, session):
        response = session.request(method, url, headers=dict(headers), stream=True)
        if response.status_code == 401 and session.network.credentials.ask_keyring(url):
            response.close()
            response = session.request(method, url, headers=dict(headers), stream=True)
        with response:
            if not response.ok:
                raise _refusal(url, response)
            yield response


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
        raise _TransferError(
            f"{redact(file.url)} does not match its checksum: "
            f"expected {file.checksum}, found {found.hexdigest()}",
            "run the command again; if this stays, the file or its index is damaged",
        )


def _transfer(file: RemoteFile, path: Path, progress: Progress, session: Session | None) -> None:
    """Where a checksum will vouch for the whole, go on from the part that is in `path`."""
    have = path.stat().st_size if file.checksum and path.exists() else 0
    headers = {} if file.name.endswith(".json") and not have else dict(_AS_STORED)
    if have and have != file.size:
        headers["Range"] = f"bytes={have}-"
    with _request("GET", file.url, headers, session) as response:
        if file.name.endswith("gz"):
            # Some servers call a .tar.gz an encoded .tar, but its checksum is that of the .gz.
            response.raw.headers.discard("Content-Encoding")
        resumes = response.status_code == 206
        size = int(response.headers.get("Content-Length", 0)) or file.size
        with (
            path.open("ab" if resumes else "wb") as stream,
            progress.task(f"Downloading {file.name}", size, in_bytes=True) as advance,
        ):
            for chunk in response.iter_content(1 << 16):
                stop_if_abandoned()
                advance(stream.write(chunk))
    try:
        _verify(file, path)
    except _TransferError:
        path.unlink()
        raise


def _until_whole(attempt: Callable[[], _T], session: Session | None) -> _T:
    retry = (session or pip_settings().session).network.retry()

    def attempts(left: Retry) -> _T:
        try:
            return attempt()
        except _TransferError as failure:
            try:
                left = left.increment()
            except MaxRetryError:
                raise failure from None
        left.sleep()
        return attempts(left)

    return interruptibly(lambda: attempts(retry))


def _refusal(url: str, response: requests.Response) -> IsaforgeError:
    status = response.status_code
    message = f"cannot download {redact(url)}: HTTP {status} {response.reason}"
    if status in (404, 410):
        return NotFoundError(message, "check the name and the address")
    if status in PASSING_FAULTS:
        return IsaforgeError(message, "run the command again later")
    return (ForbiddenError if status == 403 else RefusedError)(message, _CHECK_LOGIN)


@contextmanager
def _explained(url: str, session: Session) -> Iterator[None]:
    # The errors of requests quote the whole URL, token included, so none is chained or quoted.
    failed = f"cannot download {redact(url)}"
    try:
        yield
    except requests.exceptions.InvalidSchema:
        remedy = "give an http, https or file address; a SOCKS proxy needs the package PySocks"
        raise IsaforgeError(f"{failed}: its protocol is not supported", remedy) from None
    except requests.RequestException as error:
        # Only a fault in the body comes without its request.
        if error.request is None and not isinstance(error, ValueError):
            raise _TransferError(f"{failed}: the transfer was cut off", _CHECK_NETWORK) from None
        if isinstance(error, requests.exceptions.SSLError):
            setting = session.network.certificate_setting
            remedy = f"name your organisation's certificates in {setting}"
            raise IsaforgeError(f"{failed}: its certificate is not trusted", remedy) from None
        raise IsaforgeError(f"{failed}: {_cause(error)}", _CHECK_NETWORK) from None


def _cause(error: requests.RequestException) -> str:
    if isinstance(error, requests.exceptions.ProxyError):
        return "the proxy does not answer, or refuses"
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "the server does not answer"
    return type(error).__name__
