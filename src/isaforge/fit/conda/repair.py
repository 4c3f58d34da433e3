"""Making an installed conda environment run, with as few changes as that takes."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import rattler

from isaforge.artifacts.subdirs import host_platform
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import SILENT, Progress
from isaforge.conda.channels.downloads import fetch_files
from isaforge.conda.channels.opening import Channel, open_channels
from isaforge.conda.channels.records import Record, name_in
from isaforge.conda.solver import Solver, System, UnsolvableError
from isaforge.fit.conda.backend import CondaBackend
from isaforge.fit.conda.catalogue import python_of
from isaforge.fit.conda.memory import CpuRecord, Memory
from isaforge.fit.conda.prefix import Prefix
from isaforge.fit.conda.prefix_change import PrefixChange
from isaforge.fit.conda.rattler_source import RattlerSource
from isaforge.fit.conda.source import Request
from isaforge.fit.conda.verdicts import Judge
from isaforge.fit.repair import Repair
from isaforge.fit.search.backend import ConflictError
from isaforge.fit.search.engine import search
from isaforge.fit.search.results import Cause, Fitted
from isaforge.fit.target import Machines
from isaforge.isa.cpu import Cpu

Installed = Mapping[Record, rattler.RepoDataRecord]


def plan_repair(
    folder: Path, target: Machines, *, allow: Collection[str] = (), progress: Progress = SILENT
) -> Repair:
    """The plan for one environment. Its pins hold; a version that was once typed does not."""
    if (folder / "conda-meta" / "pixi").exists():
        remedy = "fit its pixi.toml, and run `pixi install`"
        raise IsaforgeError(f"pixi would undo any change to {folder}", remedy)
    prefix, memory = Prefix(folder), Memory(folder)
    installed, unfinished = prefix.packages(), prefix.unfinished()
    versions = {each.name: each.version for each in installed}
    audit = Judge(_Files(prefix, installed, progress), target.cpus, progress)
    outlooks = audit.outlooks(list(installed), target.cpus)
    failing = [Cause(each, outlooks[each]) for each in installed if outlooks[each].runs == "no"]
    if not unfinished and all(cause.package.name in allow for cause in failing):
        by_name = {each.name: outlook for each, outlook in outlooks.items()}
        as_it_is = Fitted(tuple(installed), (), by_name, allowed=tuple(failing))
        return Repair(as_it_is, versions, (), lambda: None)

    request = _request(prefix, memory, installed)
    channels = _channels(installed, progress)
    platform = next((each.subdir for each in installed if each.subdir != "noarch"), host_platform())
    solver = Solver(channels, System(platform, glibc=target.glibc), "flexible")
    sound = [each.name for each in installed if outlooks[each].runs != "no"]
    source = _Solving(solver, request, progress, installed, sound)
    backend = CondaBackend(source, request, target.cpus, audit)
    fitted = search(backend, allow=allow, progress=progress)
    if set(fitted.packages) == set(installed) and not unfinished:
        return Repair(replace(fitted, changes=()), versions, (), lambda: None)

    fitted = replace(fitted, changes=backend.lasting(fitted))
    record = CpuRecord(target.cpus, True, tuple(str(each.package) for each in fitted.allowed))
    texts = memory.files(record, fitted.packages, fitted.changes)
    change = PrefixChange(
        prefix,
        install=[each for each in fitted.packages if each not in installed],
        remove=sorted(versions.keys() - fitted.outlooks.keys()),
        files={memory.folder / name: text for name, text in texts.items() if text or memory.pins},
        wanted=[*request.specs, *(each.spec for each in fitted.changes if each.kind == "add")],
        channels=[channel.location for channel in channels],
        archspec=backend.archspec,
    )
    return Repair(fitted, versions, change.steps, functools.partial(change.apply, progress))


class _Files:
    def __init__(self, prefix: Prefix, installed: Installed, progress: Progress) -> None:
        self._records = {build: prefix.record_of(build) for build in installed}
        self._progress = progress

    def fetch(self, builds: Sequence[Record]) -> Sequence[Path]:
        new = [build for build in builds if build not in self._records]
        downloads = fetch_files([build.file for build in new], self._progress)
        paths = self._records | dict(zip(new, downloads, strict=True))
        return [paths[build] for build in builds]


class _Solving(RattlerSource):
    def __init__(
        self,
        solver: Solver,
        request: Request,
        progress: Progress,
        installed: Installed,
        sound: Sequence[str],
    ) -> None:
        super().__init__(solver, request, progress)
        self._installed = installed
        self._sound = sound

    def solve(self, cpu: Cpu, constraints: Sequence[str], added: Sequence[str]) -> Sequence[Record]:
        """With every package that runs now, or else with only those that were asked for."""
        specs, limits = [*self.request.specs, *added], [*self.request.pins, *constraints]
        with suppress(UnsolvableError):
            return self.solver.solve([*self._sound, *specs], cpu, limits, self._installed)
        try:
            return self.solver.solve(specs, cpu, limits, self._installed)
        except UnsolvableError as error:
            raise ConflictError(error.message) from None


def _request(prefix: Prefix, memory: Memory, installed: Installed) -> Request:
    needed = {name_in(spec) for each in installed for spec in each.depends}
    wanted = prefix.requests()
    names = [each.name for each in installed if each.name in wanted or each.name not in needed]
    names = sorted({*names, *prefix.unfinished()})
    # To conda, a pin that is only a name freezes its package.
    exact = {each.name: each.exact for each in installed}
    pins = [exact.get(pin, pin) for pin in memory.users_pins]
    python = python_of(installed)
    return Request(names, [*pins, *([f"python {python}.*"] if python else [])], set(installed))


def _channels(installed: Installed, progress: Progress) -> list[Channel]:
    """Those that the packages came from, a small one ahead of a large one, then the configured."""
    counts = Counter(each.channel for each in installed)
    usable = []
    for name in sorted(counts, key=counts.__getitem__):
        try:
            (channel,) = open_channels([name], override=True, progress=progress)
            usable += [] if channel.index("noarch") is None else [name]
        except IsaforgeError as error:
            progress.warn(f"going on without a channel: {error}")
    return open_channels(usable, progress=progress)
