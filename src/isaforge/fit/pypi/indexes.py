"""Where packages come from: a file's options first, then uv's settings, then pip's."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from isaforge.base.download import local_path
from isaforge.base.network.credentials import with_login_of
from isaforge.base.network.pip_settings import pip_settings
from isaforge.base.package_index import IndexFile, configured_indexes, files_at
from isaforge.fit.pypi.inputs import IndexOptions


@dataclass(frozen=True, repr=False)
class Indexes:
    """It has no repr, since an address may hold a password."""

    main: str | None
    """None where nothing names one."""
    extra: tuple[str, ...]
    find_links: tuple[str, ...]
    no_index: bool
    index_of: Mapping[str, str]
    variables: Mapping[str, str]
    """The environment in which uv uses just these places."""

    def files(self, project: str) -> list[IndexFile]:
        if project in self.index_of:
            return files_at(project, [self.index_of[project]], [])
        main = [self.main] if self.main else configured_indexes()[:1]
        return files_at(project, [] if self.no_index else [*self.extra, *main], self.find_links)

    def with_login(self, url: str) -> str:
        """uv leaves the index's login out of the addresses that it reports."""
        for place in [*self.index_of.values(), *self.extra, self.main or "", *self.find_links]:
            url = with_login_of(place, url)
        return url


def find_indexes(options: IndexOptions, folder: Path) -> Indexes:
    pip, uv = pip_settings(), _UvSettings(folder)
    given = options.index_url.text if options.index_url else None
    main = given or uv.main or pip.text("index-url", "pypi-url") or None
    # As for pip, a file's --index-url replaces every index that is configured.
    merged = [each.text for each in options.extra_index_urls]
    merged += [] if given else _existing(pip.values("extra-index-url"))
    links = [each.text for each in options.find_links] + _existing(pip.values("find-links"))
    extra, find_links = _once([*merged, *uv.extra]), _once([*links, *uv.find_links])

    variables = dict(os.environ)
    ours = {
        "UV_DEFAULT_INDEX": "" if main == uv.main else _address(main),
        "UV_INDEX": " ".join(map(_address, merged)),
        "UV_INSECURE_HOST": " ".join([*options.trusted_hosts, *pip.values("trusted-host")]),
    }
    if main != uv.main:
        variables.pop("UV_INDEX_URL", None)
        variables.pop("UV_DEFAULT_INDEX", None)
    for name, value in ours.items():
        if value:
            variables[name] = f"{value} {variables.get(name, '')}".strip()
    if find_links:
        variables["UV_FIND_LINKS"] = ",".join(map(_address, find_links))
    # pip takes the best version of all its indexes, where uv would stop at the first that has one.
    defaults = {
        "UV_INDEX_STRATEGY": "unsafe-best-match" if merged else "",
        "SSL_CERT_FILE": pip.text("cert") and str(Path(pip.text("cert")).expanduser()),
        "SSL_CLIENT_CERT": pip.text("client-cert"),
        "ALL_PROXY": pip.text("proxy"),
    }
    variables = {name: value for name, value in defaults.items() if value} | variables
    no_index = options.no_index or uv.no_index or pip.is_on("no-index")
    return Indexes(main, extra, find_links, no_index, options.index_of, variables)


class _UvSettings:
    """The indexes that uv finds by itself. Other releases are listed from them too."""

    def __init__(self, folder: Path) -> None:
        given = os.environ.get
        mains = [given("UV_DEFAULT_INDEX", ""), given("UV_INDEX_URL", "")]
        extra = f"{given('UV_INDEX', '')} {given('UV_EXTRA_INDEX_URL', '')}".split()
        mains, self.extra = [list(map(_named_address, each)) for each in (mains, extra)]
        self.find_links = list(filter(None, given("UV_FIND_LINKS", "").split(",")))
        self.no_index = False
        for base, table in _uv_tables(folder):
            for index in (each for each in table.get("index", ()) if not each.get("explicit")):
                flat = self.find_links if index.get("format") == "flat" else self.extra
                (mains if index.get("default") else flat).append(index_address(index, base))
            mains.append(table.get("index-url", ""))
            self.extra += table.get("extra-index-url", ())
            self.find_links += [anchored(each, base) for each in table.get("find-links", ())]
            self.no_index |= bool(table.get("no-index"))
        self.main = next(filter(None, mains), None)


def index_address(index: Mapping[str, Any], folder: Path) -> str:
    """The address of a `[[tool.uv.index]]`, with the login that uv's variables give it."""
    url = anchored(str(index.get("url", "")), folder)
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", str(index.get("name", ""))).upper()
    user, password = (os.environ.get(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD"))
    parts = urlsplit(url)
    if not (user or password) or not parts.netloc or "@" in parts.netloc:
        return url
    return parts._replace(netloc=f"{quote(user, '')}:{quote(password, '')}@{parts.netloc}").geturl()


def anchored(address: str, folder: Path) -> str:
    """A relative path as an absolute one. A URL stays as it is."""
    is_url = "://" in address or address.startswith("file:")
    return address if is_url else str((folder / Path(address).expanduser()).absolute())


def _uv_tables(folder: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each table of uv's settings with its folder, in falling order of precedence."""
    if os.environ.get("UV_NO_CONFIG"):
        return
    if named := os.environ.get("UV_CONFIG_FILE"):
        files = [Path(named)]
    else:
        folders = [folder.absolute(), *folder.absolute().parents]
        nearby = (each / name for each in folders for name in ("uv.toml", "pyproject.toml"))
        files = [*[path for path in nearby if _settings_in(path)][:1], *_standard_files()]
    for path in files:
        table = _settings_in(path)
        yield path.parent, table.get("pip", {})
        yield path.parent, table


def _standard_files() -> list[Path]:
    given = os.environ.get
    if os.name == "nt":
        folders = [given("APPDATA", ""), given("PROGRAMDATA", "")]
    else:
        user = given("XDG_CONFIG_HOME") or str(Path.home() / ".config")
        folders = [user, *(given("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    return [Path(each, "uv", "uv.toml") for each in folders if each]


def _settings_in(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}  # uv says what is wrong with it.
    return dict(table.get("tool", {}).get("uv", {})) if path.name == "pyproject.toml" else table


def _named_address(given: str) -> str:
    """uv's variables may name an index: `corp=https://...`."""
    match = re.fullmatch(r"([\w.-]+)=(.+)", given)
    return index_address({"name": match[1], "url": match[2]}, Path()) if match else given


def _address(place: str | None) -> str:
    path = local_path(place) if place else None
    return path.absolute().as_uri() if path else place or ""


def _existing(places: list[str]) -> list[str]:
    """pip passes over a configured folder that is not there, and uv would fail."""
    paths = {place: local_path(place) for place in places}
    return [
        str(path.expanduser().absolute()) if path else place
        for place, path in paths.items()
        if not path or path.expanduser().exists()
    ]


def _once(places: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(places))
