"""The audit's verdicts on conda builds, with a download only of what was never audited."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from isaforge.audit.verdicts import Package, PackageVerdict, is_known, judge
from isaforge.base.progress import SILENT, Progress
from isaforge.conda.channels.records import Record
from isaforge.fit.conda.source import PackageFiles
from isaforge.fit.search.outlooks import outlook_of
from isaforge.fit.search.results import Outlook
from isaforge.isa.cpu import Cpu


class Judge:
    """It audits a package once for all of its CPUs, and is then asked about some of them."""

    def __init__(self, source: PackageFiles, cpus: Sequence[Cpu], progress: Progress) -> None:
        self.audited: set[Record] = set()
        self._source = source
        self._cpus = cpus
        self._progress = progress

    def outlooks(self, builds: Sequence[Record], cpus: Sequence[Cpu]) -> dict[Record, Outlook]:
        """How each fares beside the others. One that claims too much is taken at its word."""
        declared = {build: overclaim(build, cpus) for build in builds}
        verdicts = self.verdicts([build for build in builds if not declared[build]], cpus)
        return {
            build: Outlook("no", missing) if missing else outlook_of(verdicts[build])
            for build, missing in declared.items()
        }

    def verdicts(
        self, builds: Sequence[Record], cpus: Sequence[Cpu]
    ) -> dict[Record, PackageVerdict]:
        new = [each for each in builds if not (each.sha256 and is_known(each.sha256, self._cpus))]
        paths = dict(zip(new, self._source.fetch(new) if new else (), strict=True))
        # Installed files may have been changed, so they do not stand for their archive.
        installed = {build for build, path in paths.items() if path.suffix == ".json"}
        packages = [
            Package(paths.get(build), None if build in installed else build.sha256)
            for build in builds
        ]
        progress = SILENT if self.audited.issuperset(new) else self._progress
        self.audited.update(builds)
        places = list(map(self._cpus.index, cpus))
        return {
            build: replace(found, verdicts=tuple(found.verdicts[place] for place in places))
            for build, found in zip(
                builds, judge(packages, self._cpus, progress=progress), strict=True
            )
        }


def overclaim(build: Record, cpus: Sequence[Cpu]) -> frozenset[str]:
    """What a build says that it needs, and one of the CPUs lacks."""
    claimed = build.claimed
    return frozenset().union(*(cpu.lacks(claimed) for cpu in cpus))
