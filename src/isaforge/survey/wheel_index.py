"""The wheels of a wheelhouse, or of an index in the simple format."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

import requests
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.workers import map_ahead
from isaforge.base.download import NotFoundError, RemoteFile, headers_of, local_path
from isaforge.base.errors import IsaforgeError
from isaforge.base.package_index import project_files, project_names, root_files
from isaforge.base.text import redact
from isaforge.survey.published import Published, Selection, is_pattern, matches_any
from isaforge.survey.store import Store

_DEFAULT_PLATFORMS = ("*x86_64", "*amd64", "*_universal*", "*_intel", "*_fat*", "any")
_CONNECTIONS = 8


class WheelIndex:
    kind: Literal["conda", "wheel"] = "wheel"

    def __init__(self, address: str, store: Store) -> None:
        self.label = redact(address)
        self._address = address
        self._store = store
        self.new_session: Callable[[], requests.Session] = requests.Session

    def lists_projects(self) -> bool:
        """Whether its front page is that of an index, and not a channel's list of platforms."""
        try:
            names = project_names(self._address)
        except IsaforgeError:
            return False
        return bool(names) and "noarch" not in names

    def files(self, selection: Selection) -> Iterator[Published]:
        names = tuple(map(canonicalize_name, selection.names))
        versions = _versions(selection.version) if selection.version else SpecifierSet()
        platforms = selection.platforms or _DEFAULT_PLATFORMS

        def is_selected(wheel: Published) -> bool:
            if names and not matches_any(wheel.name, names):
                return False
            # A file with no wheel's name is kept, so that it is reported.
            return not wheel.version or (
                (not versions or versions.contains(wheel.version, prereleases=True))
                and any(matches_any(tag, platforms) for tag in wheel.platform.split("."))
            )

        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            wheels: Iterator[Published] = filter(is_selected, self._wheels(names, pool))
            if not local_path(self._address):
                wheels = map_ahead(pool, _described_by_server, wheels, _CONNECTIONS)
            yield from map(self._with_local_facts, wheels)

    def _wheels(self, names: tuple[str, ...], pool: Executor) -> Iterator[Published]:
        """Those of at least these projects: the wheels in the folder, or else those it links."""
        folder = local_path(self._address)
        if folder and any(_wheels_under(folder)):
            yield from _published(RemoteFile(path.as_uri()) for path in _wheels_under(folder))
            return
        try:
            if not names or any(map(is_pattern, names)):
                if not folder and (listed := list(_published(root_files(self._address)))):
                    yield from listed
                    return
                everyone = project_names(self._address)
                names = tuple(name for name in everyone if not names or matches_any(name, names))
            for wheels in map_ahead(pool, self._project, names, _CONNECTIONS):
                yield from wheels
        except NotFoundError as error:
            message = f"there is neither a conda channel nor a wheel index at {self.label}"
            raise IsaforgeError(message, "give the address as for conda or pip") from error

    def _project(self, name: str) -> list[Published]:
        try:
            return list(_published(project_files(self._address, name)))
        except NotFoundError:
            raise
        except IsaforgeError as error:
            return [Published.unlisted(name, self._address, error)]

    def _with_local_facts(self, wheel: Published) -> Published:
        if path := local_path(wheel.url):
            # What cannot be read now is tried again, and reported, by the audit.
            with suppress(OSError):
                checksum = wheel.checksum or self._store.checksum_of(path)
                return replace(wheel, checksum=checksum, size=path.stat().st_size)
        return wheel


def _versions(constraint: str) -> SpecifierSet:
    if constraint[0].isdigit():
        is_release = constraint.replace(".", "").isdigit()
        constraint = f"=={constraint}.*" if is_release else f"=={constraint}"
    try:
        return SpecifierSet(constraint)
    except InvalidSpecifier:
        message = f"{constraint!r} is not a constraint on Python versions"
        raise IsaforgeError(message, 'write one such as 2.4 or ">=2,<3"') from None


def _wheels_under(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, children, names in os.walk(folder.resolve(), onerror=refuse):
        children[:] = [child for child in children if not child.startswith(".")]
        wheels = (name for name in names if name.endswith(".whl") and not name.startswith("."))
        yield from (Path(parent, name) for name in wheels)


def _published(files: Iterable[RemoteFile]) -> Iterator[Published]:
    for file in files:
        file_name, checksum = file.name, file.checksum and file.checksum.lower()
        if wheel := WheelName.of(file_name):
            identity = wheel.name, wheel.version, wheel.platform
        elif file_name.endswith(".whl"):
            identity = canonicalize_name(file_name.partition("-")[0]), "", ""
        else:
            continue
        yield Published(*identity, file_name, file.url, checksum, file.size)


def _described_by_server(wheel: Published) -> Published:
    """Ask for what the index left out: HTML pages give no sizes, and plain listings no sums."""
    if wheel.checksum and wheel.size is not None:
        return wheel
    try:
        headers = headers_of(wheel.url)
    except IsaforgeError:
        return wheel
    length = headers.get("Content-Length", "")
    validator = headers.get("ETag") or headers.get("Last-Modified")
    revision = hashlib.sha256(repr([wheel.location, length, validator]).encode()).hexdigest()
    return replace(
        wheel,
        size=int(length) if length.isdecimal() else None,
        revision=f"served:{revision}" if validator else None,
    )
