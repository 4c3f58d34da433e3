"""The user's conda configuration: where channels are, and how to reach them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Literal, cast, get_args
from urllib.parse import unquote_plus

import platformdirs

from isaforge.base.errors import IsaforgeError
from isaforge.base.network.credentials import Credentials
from isaforge.base.network.session import Network, Session
from isaforge.base.yaml import Fields, Node, read_yaml

Priority = Literal["strict", "flexible", "disabled"]

_FILE_NAMES = (".condarc", "condarc", "condarc.d", ".mambarc")
_ALIASES = {
    "channel": "channels",
    "verify_ssl": "ssl_verify",
    "client_cert": "client_ssl_cert",
    "client_cert_key": "client_ssl_cert_key",
    "add_binstar_token": "add_anaconda_token",
}
_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0", "<false>")
_SYSTEM = ("truststore", "<system>")
_TOKEN = re.compile(r"(.+?://[^/]+)/t/([^/]+)(.*)")


@dataclass(frozen=True, repr=False)
class Settings:
    """It has no repr, since its addresses may hold tokens."""

    channels: tuple[str, ...] = ()
    channel_alias: str | None = None
    """Where a channel that is known only by name is found."""
    custom_channels: Mapping[str, str] = field(default_factory=dict)
    multichannels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    mirrors: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    network: Network = field(default_factory=Network)
    priority: Priority | None = None
    offline: bool = False
    uses_zst: bool = True

    def session(self) -> Session:
        return self.network.session()

    def environment(self) -> dict[str, str]:
        """The proxies and certificates, as variables for a program that reads no .condarc."""
        proxies, verify = self.network.proxies, self.network.verify
        variables = {
            f"{scheme.upper()}_PROXY": proxies[scheme]
            for scheme in ("http", "https")
            if scheme in proxies
        }
        if isinstance(verify, str):
            variables["SSL_CERT_DIR" if Path(verify).is_dir() else "SSL_CERT_FILE"] = verify
        return variables


def load_settings() -> Settings:
    """Read what conda and mamba read: their files, and the variables that override them."""
    sources = _Sources([_read(path) for path in _files()])
    multichannels = sources.lists("custom_multichannels")
    if defaults := sources.items("default_channels"):
        multichannels["defaults"] = defaults
    settings = Settings(
        channels=sources.items("channels"),
        channel_alias=sources.text("channel_alias"),
        custom_channels=sources.mapping("custom_channels"),
        multichannels=multichannels,
        mirrors=sources.lists("mirrored_channels"),
        priority=_priority(sources.text("channel_priority")),
        offline=sources.switch("offline", default=False),
        uses_zst=sources.switch("repodata_use_zst", default=True),
    )
    return replace(settings, network=_network(sources, settings))


def _network(sources: _Sources, settings: Settings) -> Network:
    cert, key = sources.text("client_ssl_cert"), sources.text("client_ssl_cert_key")
    verify = sources.text("ssl_verify") or "true"
    named = chain(
        [settings.channel_alias or "", *settings.custom_channels.values(), *settings.channels],
        *settings.multichannels.values(),
        *settings.mirrors.values(),
    )
    addresses = tuple(address for address in named if "://" in address)
    tokens = {found[1] + found[3]: found[2] for found in map(_TOKEN.match, addresses) if found}
    if sources.switch("add_anaconda_token", default=True):
        tokens = dict(_saved_tokens()) | tokens
    return Network(
        proxies=sources.mapping("proxy_servers"),
        verify=_verify(verify),
        trusts_system=verify in _SYSTEM,
        client_cert=(cert, key) if cert and key else cert,
        credentials=Credentials(addresses, tokens),
        timeout=(
            sources.number("remote_connect_timeout_secs", default=15),
            sources.number("remote_read_timeout_secs", default=120),
        ),
        retries=int(sources.number("remote_max_retries", default=3)),
        backoff=sources.number("remote_backoff_factor", default=1),
        certificate_setting="conda's `ssl_verify` setting",
    )


def _saved_tokens() -> Iterator[tuple[str, str]]:
    """What `anaconda login` saved. A file is named for the API, which has channels beside it."""
    own = os.environ.get("BINSTAR_CONFIG_DIR")
    folder = Path(own, "data") if own else platformdirs.user_config_path("binstar", "ContinuumIO")
    for path in folder.glob("*.token"):
        api = unquote_plus(path.stem)
        yield re.sub(r"(?<=[./])api\b", "conda", api, count=1), path.read_text().strip()


class _Sources:
    """Files in rising order of precedence. Lists and mappings merge; the last text wins."""

    def __init__(self, files: list[dict[str, Node]]) -> None:
        self._files = files

    def text(self, key: str) -> str | None:
        given = [value for value in self._values(key) if isinstance(value, str)]
        value = _variable(key) or next(iter(given), "")
        return os.path.expandvars(value) or None

    def switch(self, key: str, *, default: bool) -> bool:
        return text.lower() in _YES if (text := self.text(key)) else default

    def number(self, key: str, *, default: float) -> float:
        text = self.text(key) or str(default)
        if not text.replace(".", "", 1).isdecimal():
            raise IsaforgeError(f"{key} is {text!r}, which is not a number", "mend your .condarc")
        return float(text)

    def items(self, key: str) -> tuple[str, ...]:
        values = [_variable(key).split(","), *self._values(key)]
        return tuple(dict.fromkeys(text for value in values for text in _texts(value)))

    def lists(self, key: str) -> dict[str, tuple[str, ...]]:
        tables = [value for value in self._values(key) if isinstance(value, Fields)]
        return {str(name): _texts(value) for table in tables[::-1] for name, value in table.items()}

    def mapping(self, key: str) -> dict[str, str]:
        return {name: texts[0] for name, texts in self.lists(key).items() if texts}

    def _values(self, key: str) -> list[Node]:
        return [file[key] for file in reversed(self._files) if key in file]


def _texts(value: object) -> tuple[str, ...]:
    words = (word for word in (value if isinstance(value, list) else [value]))
    stripped = (word.strip() for word in words if isinstance(word, str))
    return tuple(os.path.expandvars(word) for word in stripped if word)


def _variable(key: str) -> str:
    return os.environ.get(f"CONDA_{key.upper()}") or os.environ.get(f"MAMBA_{key.upper()}", "")


def _files() -> Iterator[Path]:
    environ, home = os.environ, Path.home()
    conda = environ.get("CONDA_EXE")
    system = ["C:/ProgramData/conda"] if os.name == "nt" else ["/etc/conda", "/var/lib/conda"]
    folders = [
        *system,
        environ.get("CONDA_ROOT") or (conda and Path(conda).parent.parent),
        environ.get("MAMBA_ROOT_PREFIX"),
        Path(environ.get("XDG_CONFIG_HOME") or home / ".config", "conda"),
        home / ".conda",
        home,
        environ.get("CONDA_PREFIX"),
    ]
    paths = [Path(folder, name) for folder in folders if folder for name in _FILE_NAMES]
    paths += [Path(environ[name]) for name in ("CONDARC", "MAMBARC") if environ.get(name)]
    for path in paths:
        yield from filter(Path.is_file, [path, *sorted(path.glob("*.y*ml"))])


def _read(path: Path) -> dict[str, Node]:
    document = read_yaml(path)
    if isinstance(document, Fields):
        return {_ALIASES.get(key, key): value for key, value in document.items()}
    if document:
        raise IsaforgeError(f"{path} is not a conda configuration", "give it `key: value` lines")
    return {}


def _verify(value: str) -> bool | str:
    if value.lower() in _NO:
        return False
    if value.lower() in (*_YES, *_SYSTEM):
        return True
    path = Path(value).expanduser()
    if not path.exists():
        raise IsaforgeError(f"ssl_verify names {path}, which does not exist", "mend your .condarc")
    return str(path)


def _priority(value: str | None) -> Priority | None:
    word = (value or "").lower()
    word = "flexible" if word in _YES else "disabled" if word in _NO else word
    return cast(Priority, word) if word in get_args(Priority) else None
