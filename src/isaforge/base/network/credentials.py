"""Which password or token goes to which server. None ever goes to a host that it is not for."""

from __future__ import annotations

import importlib.util
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from isaforge.base.process import run
from isaforge.base.text import redact

if TYPE_CHECKING:
    from requests import PreparedRequest

Login = tuple[str, str]

_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True, repr=False)
class Credentials:
    """A login comes from the URL itself, a configured address on its server, or `.netrc`."""

    addresses: tuple[str, ...] = ()
    """The configured indexes or channels, some of which may hold a login."""
    tokens: Mapping[str, str] = field(default_factory=dict)
    """By address, the conda token for all that lies below it."""
    keyring: str = "disabled"
    """pip's `keyring-provider`."""
    _from_keyring: dict[str, Login | None] = field(default_factory=dict, init=False)

    def __call__(self, request: PreparedRequest) -> PreparedRequest:
        from requests.auth import HTTPBasicAuth

        url = request.url = self._with_token(request.url or "")
        if login := self._from_keyring.get(_host(url)) or self._login(url):
            HTTPBasicAuth(*(part.encode() for part in login))(request)
        return request

    def ask_keyring(self, url: str) -> bool:
        """After a refusal, look for the host's password as pip does. True if there is one."""
        host = _host(url)
        if host not in self._from_keyring:
            user, _ = self._login(url) or ("", "")
            indexes = [redact(each) for each in self.addresses if _same_server(each, url)]
            services = [*(index.rstrip("/") + "/" for index in indexes), host]
            found = (_keyring_login(self.keyring, service, user) for service in services)
            self._from_keyring[host] = next(filter(None, found), None)
        return self._from_keyring[host] is not None

    def _login(self, url: str) -> Login | None:
        from requests.utils import get_netrc_auth

        nearest_first = sorted(
            (each for each in self.addresses if _same_server(each, url)),
            key=lambda each: -_shared_steps(redact(each), url),
        )
        for parts in map(urlsplit, [url, *nearest_first]):
            if parts.username is not None:
                given = unquote(parts.username), unquote(parts.password or "")
                return given if given[1] else get_netrc_auth(url) or given
        return get_netrc_auth(url)

    def _with_token(self, url: str) -> str:
        parts = urlsplit(url)
        for address, token in self.tokens.items():
            is_below = parts.path.startswith(urlsplit(address).path.rstrip("/") + "/")
            if is_below and _same_server(address, url) and not parts.path.startswith("/t/"):
                return parts._replace(path=f"/t/{token}{parts.path}").geturl()
        return url


def with_login_of(index: str, link: str) -> str:
    """A link, with the login of the index that gave it if both are on one server."""
    login, at, _ = urlsplit(index).netloc.rpartition("@")
    if not at or "@" in (parts := urlsplit(link)).netloc or not _same_server(index, link):
        return link
    return parts._replace(netloc=f"{login}@{parts.netloc}").geturl()


def _shared_steps(one: str, other: str) -> int:
    pairs = zip(one.split("/"), other.split("/"), strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _host(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2].lower()


def _same_server(address: str, url: str) -> bool:
    """Whether a secret of `address` may go to `url`: one host and port, and no less encrypted."""
    ours, theirs = urlsplit(address).scheme, urlsplit(url).scheme
    return theirs in (ours, "https") and (
        _host(address).removesuffix(f":{_PORTS.get(ours)}")
        == _host(url).removesuffix(f":{_PORTS.get(theirs)}")
    )


def _keyring_login(provider: str, service: str, user: str) -> Login | None:
    if provider in ("auto", "import") and importlib.util.find_spec("keyring"):
        try:
            found = importlib.import_module("keyring").get_credential(service, user or None)
        except Exception:  # a back end may raise anything, and pip goes on without it too
            return None
        return (found.username, found.password) if found else None
    if provider in ("auto", "subprocess") and user and (program := shutil.which("keyring")):
        answer = run([program, "get", service, user])
        return None if answer.status else (user, answer.output.rstrip("\r\n"))
    return None
