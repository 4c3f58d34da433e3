"""The wheels of a wheelhouse, or of an index in the simple format."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from isaforge.artifacts.wheel_name import WheelName
from isaforge.base.download import NotFoundError, RemoteFile, headers_of, local_path
from isaforge.base.errors import IsaforgeError
from isaforge.base.network.pip_settings import new_pip_session
from isaforge.base.network.session import Session
from isaforge.base.package_index import project_files, project_names, root_files
from isaforge.base.pool import WorkerPool, map_ahead
from isaforge.base.text import printable, redact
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
        self.new_session: Callable[[], Session] = new_pip_session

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

        folder = local_path(self._address)
        if folder and any(_wheels_under(folder)):
            for wheel, path in _wheels_under(folder):
                if is_selected(wheel):
                    yield self._described_by_file(wheel, path)
            return
        with WorkerPool(_CONNECTIONS) as pool:
            linked = filter(is_selected, self._linked(names, pool))
            for wheel in map_ahead(pool, _described_by_server, linked, _CONNECTIONS):
                local = local_path(wheel.url)
                yield self._described_by_file(wheel, str(local)) if local else wheel

    def _linked(self, names: tuple[str, ...], pool: Executor) -> Iterator[Published]:
        """The wheels of at least these projects, or with none, of all."""
        is_served = not local_path(self._address)
        from_its_list = not names or any(map(is_pattern, names))
        try:
            if from_its_list:
                if is_served and (listed := list(_published(root_files(self._address)))):
                    yield from listed
                    return
                everyone = project_names(self._address)
                names = tuple(name for name in everyone if not names or matches_any(name, names))
            read = partial(self._project, listed=from_its_list)
            for wheels in map_ahead(pool, read, names, _CONNECTIONS):
                yield from wheels
        except NotFoundError as error:
            message = f"there is neither a conda channel nor a wheel index at {self.label}"
            raise IsaforgeError(message, "give the address as for conda or pip") from error

    def _project(self, name: str, *, listed: bool) -> list[Published]:
        try:
            return list(_published(project_files(self._address, name, listed=listed)))
        except NotFoundError:
            raise
        except IsaforgeError as error:
            return [Published.unlisted(name, self._address, error)]

    def _described_by_file(self, wheel: Published, path: str) -> Published:
        try:
            size, checksum = self._store.measure(path)
        except OSError:
            return wheel  # The audit will try too, and report it.
        return replace(wheel, checksum=wheel.checksum or checksum, size=size)


def _versions(constraint: str) -> SpecifierSet:
    if constraint[0].isdigit():
        is_release = constraint.replace(".", "").isdigit()
        constraint = f"=={constraint}.*" if is_release else f"=={constraint}"
    try:
        return SpecifierSet(constraint)
    except InvalidSpecifier:
        message = f"{constraint!r} is not a constraint on Python versions"
        raise IsaforgeError(message, 'write one such as 2.4 or ">=2,<3"') from None


def _wheels_under(folder: Path) -> Iterator[tuple[Published, str]]:
    """Each with its path, as text: making a Path of it would double the time of a repeat."""

    def refuse(error: OSError) -> None:
        raise error

    for parent, children, names in os.walk(folder.resolve(), onerror=refuse):
        children[:] = [child for child in children if not child.startswith(".")]
        base = Path(parent).as_uri()
        for name in names:
            if name.endswith(".whl") and not name.startswith("."):
                url = f"{base}/{quote(os.fsencode(name))}"
                yield _wheel(printable(name), url), parent + os.sep + name


def _published(files: Iterable[RemoteFile]) -> Iterator[Published]:
    for file in files:
        if file.name.endswith(".whl"):
            checksum = file.checksum and file.checksum.lower()
            yield replace(_wheel(file.name, file.url), checksum=checksum, size=file.size)


def _wheel(file_name: str, url: str) -> Published:
    if parts := WheelName.of(file_name):
        return Published(parts.name, parts.version, parts.platform, file_name, url)
    return Published(canonicalize_name(file_name.partition("-")[0]), "", "", file_name, url)


def _described_by_server(wheel: Published) -> Published:
    """Ask for what the index left out: HTML pages give no sizes, and plain listings no sums."""
    if local_path(wheel.url) or (wheel.checksum and wheel.size is not None):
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
