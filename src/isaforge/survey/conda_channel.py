"""The packages of a conda channel."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeGuard

import rattler
import requests

from isaforge.base.download import NotFoundError, fetch, local_path
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import Progress
from isaforge.conda.channels import Channel
from isaforge.conda.index import INDEX, INSTRUCTIONS, SECTIONS, subdirs_of
from isaforge.conda.platforms import X86_PLATFORMS
from isaforge.conda.records import Record
from isaforge.conda.settings import load_settings
from isaforge.survey.published import Published, Selection, is_pattern, matches_any

_DEFAULT_SUBDIRS = (*X86_PLATFORMS, "noarch")


class CondaChannel:
    kind: Literal["conda", "wheel"] = "conda"

    def __init__(self, address: str, progress: Progress) -> None:
        self.folder = local_path(address)
        url = self.folder.resolve().as_uri() if self.folder else address
        self._channel = Channel(url, address, load_settings(), progress, fresh=True)
        self.label = self._channel.label
        self.new_session: Callable[[], requests.Session] = self._channel.settings.session

    def exists(self) -> bool:
        """Whether it has an index. A folder of packages without one is an error."""
        if self.folder is None:
            return any(self._channel.index(subdir) for subdir in reversed(_DEFAULT_SUBDIRS))
        if any(self.folder.glob(f"*/{INDEX}")):
            return True
        if (self.folder / INDEX).exists():
            raise IsaforgeError(
                f"{self.label} is one platform of a channel",
                f"name the folder above it, with --platform {self.folder.resolve().name}",
            )
        if any(self.folder.glob("*/*.conda")) or any(self.folder.glob("*-64/*.tar.bz2")):
            raise IsaforgeError(
                f"{self.label} holds conda packages, but no index",
                "index it with conda-index, or check its files with `isaforge audit`",
            )
        return False

    def subdirs(self, selection: Selection) -> list[str]:
        """The selected platforms that it has an index for."""
        wanted = selection.platforms or _DEFAULT_SUBDIRS
        # A server cannot list its platforms, so a pattern is held against the usual ones.
        named = {*_DEFAULT_SUBDIRS, *(each for each in wanted if not is_pattern(each))}
        candidates = subdirs_of(self.folder) if self.folder else sorted(named)
        return [
            subdir
            for subdir in candidates
            if matches_any(subdir, wanted) and self._channel.index(subdir) is not None
        ]

    def files(self, selection: Selection) -> Iterator[Published]:
        versions = _versions(selection.version) if selection.version else None
        for subdir in self.subdirs(selection):
            for name in self._names(subdir, selection):
                try:
                    records = list(self._channel.records(subdir, name))
                except IsaforgeError as error:
                    yield Published.unlisted(name, f"{self._channel.url}/{subdir}", error)
                    continue
                for record in records:
                    if versions is None or versions.matches(rattler.Version(record.version)):
                        yield _published(record, subdir)

    def instructions(self, subdir: str) -> dict[str, Any]:
        """The patches that it has already for one platform."""
        address = f"{self._channel.url}/{subdir}/{INSTRUCTIONS}"
        try:
            with self.new_session() as session:
                document = json.loads(fetch(address, session=session).content)
        except NotFoundError:
            return {}
        except ValueError:
            document = None
        if not _are_instructions(document):
            raise IsaforgeError(
                f"{subdir}/{INSTRUCTIONS} of {self.label} is damaged, or of a newer version",
                "mend it or remove it: the new patch has to include it",
            )
        return document

    def _names(self, subdir: str, selection: Selection) -> list[str]:
        index = self._channel.index(subdir)
        names = index.package_names(rattler.PackageFormatSelection.BOTH) if index else []
        patterns = tuple(name.lower() for name in selection.names)
        return [name for name in names if not patterns or matches_any(name.lower(), patterns)]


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


def _are_instructions(document: object) -> TypeGuard[dict[str, Any]]:
    if not isinstance(document, dict) or document.get("patch_instructions_version", 1) != 1:
        return False
    return all(
        isinstance(section, dict) and all(isinstance(patch, dict) for patch in section.values())
        for section in (document.get(name, {}) for name in SECTIONS)
    )


def _versions(constraint: str) -> rattler.VersionSpec:
    is_bare = constraint.replace(".", "").isalnum()
    try:
        return rattler.VersionSpec(f"{constraint}.*" if is_bare else constraint)
    except rattler.exceptions.InvalidVersionSpecError:
        message = f"{constraint!r} is not a constraint on conda versions"
        raise IsaforgeError(message, 'write one such as 2.4 or ">=2,<3"') from None
