"""The user's pip configuration: where the indexes are, and how to reach them."""

from __future__ import annotations

import configparser
import functools
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from isaforge.base.errors import IsaforgeError
from isaforge.base.network.credentials import Credentials
from isaforge.base.text import redact

if TYPE_CHECKING:
    from isaforge.base.network.session import Network, Session

_SCOPES = (":env:", "install", "global")
"""In falling order of precedence."""
_YES = ("1", "true", "yes", "on", "y", "t")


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
        from isaforge.base.network.session import Network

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
    """Read pip's files and variables, once for as long as the variables stay the same."""
    steering = ("PIP_", "HOME", "XDG_CONFIG", "APPDATA")
    return _read(frozenset(item for item in os.environ.items() if item[0].startswith(steering)))


def new_pip_session() -> Session:
    return pip_settings().network().session()


@functools.lru_cache(maxsize=1)
def _read(variables: frozenset[tuple[str, str]]) -> PipSettings:
    options = []
    for path in filter(os.path.isfile, _files()):
        parser = configparser.RawConfigParser()
        try:
            parser.read(path, encoding="locale")
        except (configparser.Error, UnicodeError) as error:
            raise _wrong(f"pip's {path} cannot be read: {redact(str(error))}") from None
        options += [(scope, *item) for scope in parser.sections() for item in parser.items(scope)]
    options += [(":env:", name[4:], value) for name, value in variables if name.startswith("PIP_")]
    return PipSettings(
        {
            f"{scope}.{name.lower().replace('_', '-').removeprefix('--')}": value
            for scope, name, value in options
        }
    )


def _files() -> list[Path]:
    """The places that pip's manual names, in rising order of precedence."""
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    folders, home = (
        platformdirs.PlatformDirs("pip", False, roaming=True, multipath=True),
        Path.home(),
    )
    system = list(map(Path, folders.site_config_dir.split(os.pathsep)))
    user = [home / ("pip" if os.name == "nt" else ".pip"), folders.user_config_path]
    if sys.platform == "darwin" and not user[-1].is_dir():
        user[-1] = home / ".config" / "pip"
    elif sys.platform == "linux":
        system.append(Path("/etc"))
    places = [*system, *([] if Path(named).is_file() else user), Path(sys.prefix)]
    return [
        *(place / ("pip.ini" if os.name == "nt" else "pip.conf") for place in places),
        Path(named),
    ]


def _wrong(message: str) -> IsaforgeError:
    return IsaforgeError(message, "mend it; `pip config debug` shows where it is set")
