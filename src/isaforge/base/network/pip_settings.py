"""The user's pip configuration: where the indexes are, and how to reach them."""

from __future__ import annotations

import ast
import functools
import os
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.base.network.credentials import Credentials
from isaforge.base.network.session import Network, Session
from isaforge.base.process import run
from isaforge.base.text import redact

_SCOPES = (":env:", "install", "global")
"""In falling order of precedence."""
_YES = ("1", "true", "yes", "on", "y", "t")
_asking = threading.Lock()


@dataclass(frozen=True, repr=False)
class PipSettings:
    """The options that `pip install` would have. It has no repr, since they may hold passwords."""

    listed: Mapping[str, str]
    """By `SCOPE.OPTION`."""

    def text(self, *names: str) -> str:
        """The value of an option, which may go by several names."""
        values = (self.listed.get(f"{scope}.{name}") for scope in _SCOPES for name in names)
        return next(filter(None, values), "")

    def values(self, name: str) -> list[str]:
        return self.text(name).split()

    def is_on(self, name: str) -> bool:
        return self.text(name).lower() in _YES

    def network(self) -> Network:
        proxy, usual = self.text("proxy"), Network()
        if proxy and "://" not in proxy:
            proxy = f"http://{proxy}"
        seconds = self._number("timeout", "default-timeout")
        retries = self._number("retries")
        indexes = [*self.values("index-url"), *self.values("extra-index-url")]
        return Network(
            proxies=dict.fromkeys(("http", "https"), proxy) if proxy else {},
            uses_proxy_variables=not proxy and not self.is_on("no-proxy-env"),
            verify=self._path("cert") or True,
            trusted_hosts=tuple(host.lower() for host in self.values("trusted-host")),
            client_cert=self._path("client-cert"),
            credentials=Credentials(
                (*indexes, *self.values("find-links")),
                keyring=self.text("keyring-provider") or "auto",
            ),
            timeout=(seconds, seconds) if seconds else usual.timeout,
            retries=usual.retries if retries is None else int(retries),
            certificate_setting="pip's `cert` setting",
        )

    @functools.cached_property
    def session(self) -> Session:
        """One for all threads, so that connections are used again."""
        return self.network().session()

    def _number(self, *names: str) -> float | None:
        text = self.text(*names)
        if text and not text.replace(".", "", 1).isdecimal():
            raise _wrong(f"pip's `{names[0]}` is {text!r}, which is not a number")
        return float(text) if text else None

    def _path(self, name: str) -> str | None:
        if not (text := self.text(name)):
            return None
        if not (path := Path(text).expanduser()).exists():
            raise _wrong(f"pip's `{name}` names {path}, which does not exist")
        return str(path)


def pip_settings() -> PipSettings:
    """Ask pip, once for as long as the variables that steer it stay the same."""
    steering = ("PIP_", "HOME", "XDG_CONFIG", "APPDATA")
    variables = frozenset(item for item in os.environ.items() if item[0].startswith(steering))
    with _asking:
        return _ask_pip(variables)


def new_pip_session() -> Session:
    return pip_settings().network().session()


@functools.lru_cache(maxsize=1)
def _ask_pip(_variables: frozenset[tuple[str, str]]) -> PipSettings:
    # `--verbose` undoes a configured `quiet`, under which pip would list nothing.
    command = [
        sys.executable,
        "-P",
        "-X",
        "utf8",
        "-m",
        "pip",
        "config",
        "list",
        *["--verbose"] * 3,
    ]
    result = run(command)
    if result.status:
        said = redact((result.errors or result.output).strip())
        raise _wrong(f"pip cannot read its configuration: {said}")
    lines = (line.partition("=") for line in result.output.splitlines())
    return PipSettings(
        {key: ast.literal_eval(value) for key, _, value in lines if key.startswith(_SCOPES)}
    )


def _wrong(message: str) -> IsaforgeError:
    return IsaforgeError(message, "mend it; `pip config debug` shows where it is set")
