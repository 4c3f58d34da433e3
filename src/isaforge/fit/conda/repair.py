"""Making an installed conda environment run, with as few changes as that takes."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import rattler

from isaforge.artifacts.subdirs import host_platform
from isaforge.audit.advice import command_line
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import write_file
from isaforge.base.progress import SILENT, Progress
from isaforge.conda.channels.opening import Channel, open_channels
from isaforge.conda.channels.records import Record, name_in
from isaforge.conda.solver import Solver, System, UnsolvableError
from isaforge.fit.conda.backend import CondaBackend
from isaforge.fit.conda.catalogue import python_of
from isaforge.fit.conda.memory import CpuRecord, Memory
from isaforge.fit.conda.prefix import Prefix
from isaforge.fit.conda.rattler_source import RattlerSource
from isaforge.fit.conda.source import Request
from isaforge.fit.conda.verdicts import Judge
from isaforge.fit.repair import Repair
from isaforge.fit.search.backend import ConflictError
from isaforge.fit.search.engine import search
from isaforge.fit.search.results import Fitted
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
    installed = prefix.packages()
    request = _request(prefix, memory, installed)
    channels = list(_channels(installed, progress))
    platform = next((each.subdir for each in installed if each.subdir != "noarch"), host_platform())
    solver = Solver(channels, System(platform, glibc=target.glibc), "flexible")
    source = _InstalledSource(solver, request, progress, prefix, installed)
    backend = CondaBackend(source, request, target.cpus, Judge(source, target.cpus, progress))
    fitted = search(backend, allow=allow, progress=progress)
    fitted = replace(fitted, changes=backend.lasting(fitted))
    versions = {each.name: each.version for each in installed}
    if set(fitted.packages) == set(installed):
        return Repair(replace(fitted, changes=()), versions, (), lambda: None)

    record = CpuRecord(target.cpus, True, tuple(str(each.package) for each in fitted.allowed))
    texts = memory.files(record, fitted.packages, fitted.changes)
    files = {memory.folder / name: text for name, text in texts.items() if text or memory.pins}
    install, remove = _commands(prefix, installed, fitted, channels)
    variables = {"CONDA_OVERRIDE_ARCHSPEC": backend.archspec, "ISAFORGE_PLUGIN": "off"}

    def apply() -> None:
        with _written_unless_failed(files), progress.task(f"Changing {folder}"):
            prefix.change(install, variables, _outdated_requests(prefix, fitted))
        # An installer drops by itself those that stand in its way.
        needless = {each.name for each in prefix.packages()} & (
            versions.keys() - fitted.outlooks.keys()
        )
        if needless:
            prefix.change([*remove, *sorted(needless)], variables, [])

    dropped = sorted(versions.keys() - fitted.outlooks.keys())
    commands = [install, *([[*remove, *dropped]] if dropped else [])]
    steps = [*(f"write {path}" for path in files), *map(command_line, commands)]
    return Repair(fitted, versions, tuple(steps), apply)


class _InstalledSource(RattlerSource):
    def __init__(
        self,
        solver: Solver,
        request: Request,
        progress: Progress,
        prefix: Prefix,
        installed: Installed,
    ) -> None:
        super().__init__(solver, request, progress)
        self._prefix = prefix
        self._installed = installed

    def solve(self, cpu: Cpu, constraints: Sequence[str], added: Sequence[str]) -> Sequence[Record]:
        """With every package that is there now, or else with those that were asked for."""
        limits = [*self.request.pins, *constraints]
        solve = functools.partial(
            self.solver.solve, cpu=cpu, constraints=limits, installed=self._installed
        )
        with suppress(UnsolvableError):
            return solve([*(each.name for each in self._installed), *added])
        try:
            return solve([*self.request.specs, *added])
        except UnsolvableError as error:
            raise ConflictError(error.message) from None

    def fetch(self, builds: Sequence[Record]) -> Sequence[Path]:
        new = [build for build in builds if build not in self._installed]
        paths = dict(zip(new, super().fetch(new), strict=True))
        return [paths.get(build) or self._prefix.record_of(build) for build in builds]


def _request(prefix: Prefix, memory: Memory, installed: Installed) -> Request:
    needed = {name_in(spec) for each in installed for spec in each.depends}
    wanted = prefix.requests()
    names = [each.name for each in installed if each.name in wanted or each.name not in needed]
    # To conda, a pin that is only a name freezes its package.
    exact = {each.name: each.exact for each in installed}
    pins = [exact.get(pin, pin) for pin in memory.users_pins]
    python = python_of(installed)
    return Request(names, [*pins, *([f"python {python}.*"] if python else [])], set(installed))


def _channels(installed: Installed, progress: Progress) -> Iterator[Channel]:
    """Those that the packages came from, a small one ahead of a large one, then the configured."""
    counts = Counter(each.channel for each in installed)
    usable = []
    for name in sorted(counts, key=counts.__getitem__):
        try:
            if (
                open_channels([name], override=True, progress=progress)[0].index("noarch")
                is not None
            ):
                usable.append(name)
        except IsaforgeError as error:
            progress.warn(f"going on without a channel: {error}")
    yield from open_channels(usable, progress=progress)


def _commands(
    prefix: Prefix, installed: Installed, fitted: Fitted[Record], channels: Sequence[Channel]
) -> tuple[list[str], list[str]]:
    """The command that installs the very builds that were audited, and the one that removes."""
    installer, place = str(prefix.installer()), ["--yes", "--prefix", str(prefix.path.absolute())]
    sources = [word for channel in channels for word in ("-c", channel.location)]
    new = [
        f"{each.name}={each.version}={each.build}"
        for each in fitted.packages
        if each not in installed
    ]
    return (
        [installer, "install", *place, "--no-channel-priority", *sources, *new],
        [installer, "remove", *place, "--force"],
    )


def _outdated_requests(prefix: Prefix, fitted: Fitted[Record]) -> list[str]:
    """The packages whose last spec would contradict the pins in every later solve."""

    def is_outdated(build: Record, spec: str) -> bool:
        with suppress(IsaforgeError):
            return not build.matches(spec.rpartition("::")[2])
        return True

    wanted = prefix.requests()
    outdated = [
        each.name for each in fitted.packages if is_outdated(each, wanted.get(each.name, each.name))
    ]
    return [*outdated, *(change.spec for change in fitted.changes if change.kind == "add")]


@contextmanager
def _written_unless_failed(files: Mapping[Path, str]) -> Iterator[None]:
    before = {path: path.read_bytes() if path.exists() else None for path in files}
    try:
        for path, text in files.items():
            write_file(path, text.encode(errors="surrogateescape"))
        yield
    except BaseException:
        for path, content in before.items():
            if content is None:
                path.unlink(missing_ok=True)
            else:
                write_file(path, content)
        raise
