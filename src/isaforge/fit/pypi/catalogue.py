"""The releases of a project that the indexes offer, and the bounds that choose among them."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from contextlib import suppress

from packaging.specifiers import SpecifierSet
from packaging.utils import parse_sdist_filename
from packaging.version import Version

from isaforge.artifacts.wheel_name import WheelName
from isaforge.artifacts.wheel_platform import WheelPlatform
from isaforge.base.package_index import IndexFile
from isaforge.fit.pypi.distribution import Distribution
from isaforge.fit.pypi.indexes import Indexes
from isaforge.fit.pypi.resolver import best_wheel

_PLACEHOLDER_RATIO = 1000
"""A pure wheel that is this much smaller than the project's real ones only reserves the name."""


class ProjectCatalogue:
    def __init__(self, indexes: Indexes, platform: WheelPlatform, *, pre: bool) -> None:
        self._indexes = indexes
        self._platform = platform
        self._pre = pre
        self.files = functools.cache(self._files)

    def wheels(self, package: Distribution) -> list[Distribution]:
        """The wheel of each release that the target would install unasked, the newest first."""
        own = Version(package.version)
        found = []
        for version, files in sorted(self.files(package.name).items(), reverse=True):
            if version.is_prerelease and not (self._pre or own.is_prerelease):
                continue
            usable = [
                Distribution(package.name, str(version), "wheel", *_identity(file))
                for file in files
                if not file.yanked and self._platform.admits(file.requires_python)
            ]
            if (wheel := best_wheel(usable, self._platform)) and not _reserves(wheel, package):
                found.append(wheel)
        return found

    def has_sdist(self, name: str, version: str) -> bool:
        files = self.files(name).get(Version(version), ())
        return any(not file.name.endswith(".whl") for file in files)

    def bound(self, good: Distribution, avoid: Sequence[Distribution]) -> str | None:
        """The loosest specifier that makes `good` the newest choice, and admits none of `avoid`."""
        version, bad = Version(good.version), [Version(each.version) for each in avoid]
        clauses = []
        if below := [each for each in bad if each < version]:
            clauses.append(f">{max(below).public}")
        if above := [each for each in bad if each > version]:
            # A release in between may have only an sdist, which an installer would then build.
            listed = (each for each in self.files(good.name) if not each.is_prerelease)
            following = min(each for each in [*listed, *above] if each > version)
            clauses.append("<" + re.sub(r"^(\d+\.\d+)(\.0)+$", r"\1", following.public))
        for text in (",".join(clauses), f"=={version}", f"==={version}"):
            admitted = set(SpecifierSet(text).filter([version, *bad], prereleases=True))
            if admitted == {version} and version not in bad:
                return text
        return None

    def _files(self, project: str) -> dict[Version, list[IndexFile]]:
        by_version: dict[Version, list[IndexFile]] = {}
        for file in self._indexes.files(project):
            with suppress(ValueError):
                wheel = WheelName.of(file.name)
                version = Version(wheel.version) if wheel else parse_sdist_filename(file.name)[1]
                by_version.setdefault(version, []).append(file)
        return by_version


def _identity(file: IndexFile) -> tuple[str, str, str | None, int | None]:
    return file.name, file.url, file.checksum, file.size


def _reserves(wheel: Distribution, real: Distribution) -> bool:
    is_tiny = bool(wheel.size and real.size and wheel.size * _PLACEHOLDER_RATIO < real.size)
    return is_tiny and wheel.file_name.endswith("-any.whl")
