"""The search's view of a list of requirements."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from packaging.requirements import Requirement
from packaging.version import Version

from isaforge.artifacts.wheel_platform import WheelPlatform
from isaforge.base.progress import Progress
from isaforge.fit.pypi.catalogue import ProjectCatalogue
from isaforge.fit.pypi.distribution import Distribution
from isaforge.fit.pypi.indexes import find_indexes
from isaforge.fit.pypi.inputs import Requirements
from isaforge.fit.pypi.own_builds import extras_for_old_cpus, siblings
from isaforge.fit.pypi.resolver import Resolver
from isaforge.fit.pypi.verdicts import DistributionJudge
from isaforge.fit.search.results import Amendment, Cause, Outlook
from isaforge.isa.cpu import Cpu


class PypiBackend:
    def __init__(
        self, wanted: Requirements, platform: WheelPlatform, cpus: Sequence[Cpu], progress: Progress
    ) -> None:
        self.wanted = wanted
        self.indexes = find_indexes(wanted.options, wanted.folder)
        self.catalogue = ProjectCatalogue(self.indexes, platform, pre=wanted.options.pre)
        self.verdicts = DistributionJudge(wanted, platform, self.catalogue, cpus, progress)
        self.resolver = Resolver(wanted, platform, self.indexes)
        self.requested = {each.name for each in wanted.requested if each.name}
        self.unamended: tuple[Distribution, ...] = ()
        """What the requirements give as they are, once they have been solved."""
        self._solved_with: dict[Distribution, tuple[Amendment, ...]] = {}
        self._graph = functools.cache(self._graph_afresh)

    def solve(
        self, changes: Sequence[Amendment], without: Collection[str] = ()
    ) -> Sequence[Distribution]:
        requirements, constraints = self.lines(changes)
        options = []
        if without:
            constraints += [f"{name}>1,<1" for name in without]
            # The resolver may go back years, and must not build each sdist on its way.
            sdists = {each.name for each in self._solved_with if each.kind == "sdist"}
            options = ["--only-binary=:all:", *(f"--no-binary={name}" for name in sorted(sdists))]
        found = self.resolver.resolve(requirements, constraints, options)
        if not changes and not without:
            self.unamended = tuple(found)
        for package in found:
            if not without:
                self._solved_with.setdefault(package, tuple(changes))
            if package.kind == "direct":
                self.requested.add(package.name)
        return found

    def lines(self, changes: Sequence[Amendment]) -> tuple[list[str], list[str]]:
        """The requirements and the constraints, as amended."""
        swaps = {each.name: each.spec for each in changes if each.kind == "swap"}
        requirements = [
            renamed(each.text, swaps[each.name]) if each.name in swaps else each.text
            for each in self.wanted.requested
        ]
        return (
            requirements + [each.spec for each in changes if each.kind == "add"],
            [each.text for each in self.wanted.constraints]
            + [each.spec for each in changes if each.kind == "bound"],
        )

    def judge(self, environment: Sequence[Distribution]) -> Mapping[Distribution, Outlook]:
        return self.verdicts.outlooks(environment)

    def probe(self, build: Distribution, environment: Sequence[Distribution]) -> Outlook:
        return self.verdicts.outlooks([build])[build]

    def releases(self, package: Distribution) -> Sequence[Sequence[Distribution]]:
        by_version = {Version(each.version): each for each in self.catalogue.wheels(package)}
        by_version[Version(package.version)] = package
        return [[by_version[version]] for version in sorted(by_version, reverse=True)]

    def bounds(self, good: Distribution, avoid: Sequence[Distribution]) -> Sequence[str]:
        if "direct" in (each.kind for each in [good, *avoid]):
            return []
        specifier = self.catalogue.bound(good, avoid)
        return [good.name + specifier] if specifier else []

    def own_builds(self, cause: Cause, environment: Sequence[Distribution]) -> Iterator[Amendment]:
        offender = cause.package.name
        if self.wanted.options.hashes or not cause.outlook.missing:
            return
        # polars-runtime-32 is a part of polars, whose extra it is that helps.
        family = [each for each in environment if f"{offender}-".startswith(f"{each.name}-")]
        described = {each.name: self.verdicts.metadata(each) for each in family}
        for name, metadata in described.items():
            for extra in extras_for_old_cpus(metadata) if metadata else ():
                yield Amendment("add", name, f"{name}[{extra}]", cause)
        for name, metadata in described.items():
            if metadata and name in self.wanted.swappable:
                yield from (
                    Amendment("swap", name, each, cause) for each in siblings(name, metadata)
                )

    def dependencies(self, package: Distribution) -> Iterable[str]:
        return self._graph(self._solved_with[package]).get(package.name, ())

    def is_older(self, one: Distribution, other: Distribution) -> bool:
        return bool(one.version and other.version) and Version(one.version) < Version(other.version)

    def _graph_afresh(self, changes: tuple[Amendment, ...]) -> dict[str, set[str]]:
        return self.resolver.dependencies(*self.lines(changes))


def renamed(requirement: str, name: str) -> str:
    """A requirement on another project, with the same extras, versions and marker."""
    return requirement.replace(Requirement(requirement).name, name, 1)
