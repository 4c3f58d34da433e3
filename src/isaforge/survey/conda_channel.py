"""The packages of a conda channel."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import rattler

from isaforge.artifacts.conda import CondaPackage
from isaforge.artifacts.subdirs import X86_PLATFORMS
from isaforge.base.download import NotFoundError, fetch, local_path
from isaforge.base.errors import IsaforgeError
from isaforge.base.network.session import Session
from isaforge.base.progress import SILENT
from isaforge.base.text import printable
from isaforge.conda.channels.index import INDEX, INSTRUCTIONS, subdirs_of
from isaforge.conda.channels.large_index import index_members
from isaforge.conda.channels.opening import Channel
from isaforge.conda.channels.records import Record
from isaforge.conda.channels.settings import load_settings
from isaforge.survey.patch.instructions import (
    Instructions,
    are_instructions,
    no_instructions,
    patched_depends,
)
from isaforge.survey.published import Published, Selection, is_pattern, matches_any
from isaforge.survey.store import Store

_DEFAULT_SUBDIRS = ("noarch", *X86_PLATFORMS)
"""First the one that every channel has."""


class CondaChannel:
    kind: Literal["conda", "wheel"] = "conda"

    def __init__(self, address: str, store: Store) -> None:
        self.folder = local_path(address)
        url = self.folder.resolve().as_uri() if self.folder else address
        self._channel = Channel(url, address, load_settings(), SILENT, fresh=True)
        self._store = store
        self.label = self._channel.label
        self.new_session: Callable[[], Session] = self._channel.settings.session

    def exists(self) -> bool:
        """Whether it has a platform. A folder of conda packages without one is an error."""
        if self.folder is None:
            return any(map(self._has, _DEFAULT_SUBDIRS))
        if any(map(self._has, subdirs_of(self.folder))):
            return True
        name = self.folder.resolve().name
        if (self.folder / INDEX).exists() or (name in _DEFAULT_SUBDIRS and _packages(self.folder)):
            raise IsaforgeError(
                f"{self.label} is one platform of a channel",
                f"name the folder above it, with --platform {name}",
            )
        if any(self.folder.glob("*.conda")) or any(self.folder.glob("*/*.conda")):
            raise IsaforgeError(
                f"{self.label} holds conda packages, but in no platform's folder such as linux-64",
                "name the top of a channel, or check loose files with `isaforge audit`",
            )
        return False

    def is_sharded(self) -> bool:
        """Known only of a folder."""
        return bool(self.folder and any(self.folder.glob("*/repodata_shards.*")))

    def subdirs(self, selection: Selection) -> list[str]:
        """The selected platforms that it has."""
        wanted = selection.platforms or _DEFAULT_SUBDIRS
        # A server cannot list its platforms, so a pattern is held against the usual ones.
        named = {*_DEFAULT_SUBDIRS, *(each for each in wanted if not is_pattern(each))}
        candidates = subdirs_of(self.folder) if self.folder else sorted(named)
        return [each for each in candidates if matches_any(each, wanted) and self._has(each)]

    def files(self, selection: Selection) -> Iterator[Published]:
        patterns = tuple(name.lower() for name in selection.names) or ("*",)
        versions = _versions(selection.version) if selection.version else None
        for subdir in self.subdirs(selection):
            for file in self._named(subdir, lambda name: matches_any(name.lower(), patterns)):
                if (
                    versions is None
                    or file.listing_error
                    or versions.matches(rattler.Version(file.version))
                ):
                    yield file

    def instructions(self, subdir: str) -> Instructions:
        """The patches that it has already for one platform."""
        address = f"{self._channel.url}/{subdir}/{INSTRUCTIONS}"
        try:
            with self.new_session() as session:
                document = json.loads(fetch(address, session=session).content)
        except NotFoundError:
            document = {}
        except ValueError:
            document = None
        if not are_instructions(document):
            raise IsaforgeError(
                f"{subdir}/{INSTRUCTIONS} of {self.label} is damaged, or of a newer version",
                "mend it or remove it",
            )
        return no_instructions() | document

    def _has(self, subdir: str) -> bool:
        if self._channel.index(subdir) is not None:
            return True
        return bool(self.folder and _packages(self.folder / subdir))

    def _named(self, subdir: str, is_wanted: Callable[[str], bool]) -> Iterator[Published]:
        """What one platform's index lists, then what else is in its folder."""
        others = _packages(self.folder / subdir) if self.folder else set()
        index = self._channel.index(subdir)
        names = index.package_names(rattler.PackageFormatSelection.BOTH) if index else []
        for name in filter(is_wanted, names):
            try:
                records = list(self._channel.records(subdir, name))
            except IsaforgeError as error:
                others = {each for each in others if _name_in(each) != name}
                yield Published.unlisted(name, f"{self._channel.url}/{subdir}", error)
                continue
            for record in records:
                others.discard(record.file_name)
                yield _published(record, subdir)
        others = {each for each in others if is_wanted(_name_in(each))}
        if self.folder and others:
            folder, instructions = self.folder.resolve() / subdir, self.instructions(subdir)
            fields = index_members(folder / INDEX) if index else ()
            removed = next((value for key, _, value in fields if key == "removed"), ())
            for name in sorted(others.difference(removed)):
                yield self._unindexed(folder / name, instructions)

    def _unindexed(self, path: Path, instructions: Instructions) -> Published:
        """A file as conda-index is going to list it."""
        try:
            index = CondaPackage(path).index()
            size, checksum = self._store.measure(str(path))
            version = str(rattler.Version(str(index.get("version", ""))))
        except (IsaforgeError, OSError, rattler.exceptions.InvalidVersionError) as error:
            cause = printable(str(error).replace(str(path), "this unindexed file"))
            name = printable(path.name)
            return Published(_name_in(name), "", "", name, path.as_uri(), listing_error=cause)
        timestamp = index.get("timestamp")
        return Published(
            index["name"],
            version,
            path.parent.name,
            path.name,
            path.as_uri(),
            checksum=checksum,
            size=size,
            depends=tuple(patched_depends(instructions, path.name, index.get("depends") or ())),
            timestamp=timestamp if isinstance(timestamp, int) else None,
            is_indexed=False,
        )


def _packages(folder: Path) -> set[str]:
    names = os.listdir(folder)  # noqa: PTH208
    return {name for name in names if name.endswith((".conda", ".tar.bz2")) and name[0] != "."}


def _name_in(file_name: str) -> str:
    return file_name.rsplit("-", 2)[0]


def _published(record: Record, subdir: str) -> Published:
    return Published(
        record.name,
        record.version,
        subdir,
        record.file_name,
        record.url,
        checksum=record.sha256 or record.md5,
        size=record.size,
        depends=record.depends,
        timestamp=record.timestamp,
    )


def _versions(constraint: str) -> rattler.VersionSpec:
    is_bare = constraint.replace(".", "").isalnum()
    try:
        return rattler.VersionSpec(f"{constraint}.*" if is_bare else constraint)
    except rattler.exceptions.InvalidVersionSpecError:
        message = f"{constraint!r} is not a constraint on conda versions"
        raise IsaforgeError(message, 'write one such as 2.4 or ">=2,<3"') from None
