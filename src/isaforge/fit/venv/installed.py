"""The Python packages of an environment, as requirements that a resolver can start from."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.tags import parse_tag
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from isaforge.artifacts.metadata import Metadata
from isaforge.artifacts.wheel_name import WheelName
from isaforge.fit.pypi.distribution import Distribution
from isaforge.fit.pypi.inputs import Present


@dataclass(frozen=True)
class InstalledProject:
    name: str
    version: str
    dist_info: Path
    metadata: Metadata

    @property
    def installer(self) -> str:
        return (self._distribution.read_text("INSTALLER") or "").strip()

    @property
    def is_direct(self) -> bool:
        """Whether it came from a folder or a repository, which no index's release stands for."""
        origin = self._distribution.read_text("direct_url.json") or ""
        return '"dir_info"' in origin or '"vcs_info"' in origin

    def differs_from(self, wheels: Collection[Distribution]) -> bool:
        """Whether an index has its release in a wheel that is not the one installed."""
        wheel = Metadata.parse((self._distribution.read_text("WHEEL") or "").encode())
        tags = {tag for each in wheel.get_all("Tag") for tag in parse_tag(each)}
        is_labelled = (self.dist_info / "variant.json").exists()
        same = (WheelName.parse(each.file_name) for each in wheels if each.version == self.version)
        return any(is_labelled or name.tags != tags for name in same)

    def files(self) -> list[Path]:
        return [Path(str(each.locate())) for each in self._distribution.files or ()]

    def requirements(self) -> Iterator[Requirement]:
        for text in self.metadata.get_all("Requires-Dist"):
            with suppress(InvalidRequirement):
                yield Requirement(text)

    @property
    def _distribution(self) -> PathDistribution:
        return PathDistribution(self.dist_info)


def projects_in(sites: Collection[Path]) -> dict[str, InstalledProject]:
    """By name. One with no readable version is left out, since no resolver could place it."""
    projects = {}
    for path in sorted(file for site in sites for file in site.glob("*.dist-info/METADATA")):
        metadata = Metadata.parse(path.read_bytes())
        with suppress(InvalidVersion):
            name = str(
                canonicalize_name(metadata.get("Name") or path.parent.name.partition("-")[0])
            )
            version = str(Version(metadata.get("Version") or ""))
            projects[name] = InstalledProject(name, version, path.parent, metadata)
    return projects


def as_present(
    project: InstalledProject, others: Mapping[str, InstalledProject], markers: Mapping[str, str]
) -> Present:
    """A requirement that is unmet already is left out: mending that is not the repair's job."""
    kept = []
    for requirement in project.requirements():
        other = others.get(canonicalize_name(requirement.name))
        requirement.url = None
        is_met = other and requirement.specifier.contains(other.version, prereleases=True)
        if is_met or not _applies(requirement, markers):
            kept.append(str(requirement))
    extras = tuple(project.metadata.get_all("Provides-Extra"))
    return Present(project.version, tuple(kept), extras, project.dist_info)


def roots(projects: Mapping[str, InstalledProject], markers: Mapping[str, str]) -> list[str]:
    """The projects that no other brings, and one of each cycle that none of those reaches."""
    brings = {
        name: {canonicalize_name(r.name) for r in each.requirements() if _applies(r, markers)}
        for name, each in projects.items()
    }
    brought = set().union(*brings.values())
    found, reached = [], set[str]()
    for name in sorted(projects, key=lambda each: (each in brought, each)):
        if name not in reached:
            found.append(name)
            waiting = {name}
            while waiting:
                reached.add(current := waiting.pop())
                waiting |= brings.get(current, set()) - reached
    return found


def _applies(requirement: Requirement, markers: Mapping[str, str]) -> bool:
    return not requirement.marker or requirement.marker.evaluate({**markers, "extra": ""})
