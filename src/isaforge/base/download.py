"""Downloads: tried again where that can help, held to their checksum, and kept in the cache.

An address is a URL or a local path. Proxies, certificates and `.netrc` come from the environment,
unless the caller passes a session that is set up otherwise.
"""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeVar
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import requests

from isaforge.base.errors import IsaforgeError
from isaforge.base.files import cache_dir, replacing
from isaforge.base.progress import SILENT, Progress
from isaforge.base.text import redact

_T = TypeVar("_T")

_PAUSES = (0.2, 1.0)
"""Seconds before each further attempt."""
_TIMEOUT = (15, 120)
"""Seconds to connect, and between bytes."""
_AS_STORED = {"Accept-Encoding": "identity"}
_WORTH_ANOTHER_TRY = {408, 429, 500, 502, 503, 504}
_CHECK_NETWORK = "check the address, the network and the proxy settings, then run the command again"


class NotFoundError(IsaforgeError):
    """There is nothing at an address."""


class _TransientError(IsaforgeError):
    """A failure that the next attempt may not meet."""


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


def fetch(address: str, *, accept: str = "*/*", session: requests.Session | None = None) -> Page:
    """Read a small document, uncached."""
    if path := local_path(address):
        return Page(_existing(path).resolve().as_uri(), "", path.read_bytes())

    def attempt() -> Page:
        with _request("GET", address, {"Accept": accept}, session) as response:
            return Page(response.url, response.headers.get("Content-Type", ""), response.content)

    return _persistently(address, attempt)


def headers_of(url: str, *, session: requests.Session | None = None) -> Mapping[str, str]:
    """What a server says of a file, without sending it."""

    def attempt() -> Mapping[str, str]:
        with _request("HEAD", url, _AS_STORED, session) as response:
            return response.headers

    return _persistently(url, attempt)


def download(
    file: RemoteFile,
    *,
    into: Path | None = None,
    progress: Progress = SILENT,
    session: requests.Session | None = None,
) -> Path:
    """A verified copy of a file, in the cache or in the folder `into`. A local file stays put."""
    if path := local_path(file.url):
        _verify(file, _existing(path))
        return path
    if into is None and (path := cached(file)):
        return path
    target = into / file.name if into else _cache_path(file)

    def attempt() -> Path:
        with (
            _request("GET", file.url, _AS_STORED, session) as response,
            replacing(target) as scratch,
        ):
            size = file.size or int(response.headers.get("Content-Length", 0)) or None
            with (
                scratch.open("wb") as stream,
                progress.task(f"Downloading {file.name}", size, in_bytes=True) as advance,
            ):
                for chunk in response.iter_content(1 << 20):
                    advance(stream.write(chunk))
            _verify(file, scratch)
        return target

    return _persistently(file.url, attempt)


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
        raise _TransientError(
            f"{redact(file.url)} does not match its checksum: "
            f"expected {file.checksum}, found {found.hexdigest()}",
            "run the command again; if this stays, the file or its index is damaged",
        )


def _request(
    method: str, url: str, headers: dict[str, str], session: requests.Session | None
) -> requests.Response:
    response = (session or requests).request(
        method, url, headers=headers, stream=True, timeout=_TIMEOUT
    )
    if response.ok:
        return response
    response.close()
    message = f"cannot download {redact(url)}: HTTP {response.status_code} {response.reason}"
    if response.status_code in (404, 410):
        raise NotFoundError(message, "check the name and the address")
    if response.status_code in _WORTH_ANOTHER_TRY:
        raise _TransientError(message, "run the command again later")
    raise IsaforgeError(message, "check the address, and your credentials for it")


def _persistently(url: str, attempt: Callable[[], _T]) -> _T:
    for pause in _PAUSES:
        try:
            return _explained(url, attempt)
        except _TransientError:
            time.sleep(pause)
    return _explained(url, attempt)


def _explained(url: str, attempt: Callable[[], _T]) -> _T:
    # The errors of requests quote the whole URL, token included, so none is chained or quoted.
    failed = f"cannot download {redact(url)}"
    try:
        return attempt()
    except requests.exceptions.SSLError:
        remedy = "name your organisation's certificates in REQUESTS_CA_BUNDLE"
        raise IsaforgeError(f"{failed}: its certificate is not trusted", remedy) from None
    except requests.exceptions.ChunkedEncodingError:
        raise _TransientError(f"{failed}: the transfer was cut off", _CHECK_NETWORK) from None
    except (requests.ConnectionError, requests.Timeout):
        raise _TransientError(f"{failed}: the server does not answer", _CHECK_NETWORK) from None
    except requests.RequestException as error:
        raise IsaforgeError(f"{failed}: {type(error).__name__}", _CHECK_NETWORK) from None
