"""Asking a real solver, py-rattler's, what it would install on a given CPU."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import rattler
from rattler.exceptions import InstallerError, InvalidVersionError, SolverError
from rattler.package import BuildString

from isaforge.artifacts.subdirs import host_platform
from isaforge.base.errors import IsaforgeError, did_you_mean
from isaforge.base.progress import SILENT, Progress
from isaforge.base.text import redact
from isaforge.conda.channels.downloads import fetch_files
from isaforge.conda.channels.opening import Channel, open_channels
from isaforge.conda.channels.records import Record, channels_in, name_in, parse_spec
from isaforge.conda.channels.settings import Priority
from isaforge.conda.event_loop import finish
from isaforge.isa.cpu import Cpu

# What is assumed of a system that is not this one.
_SYSTEMS = {
    "linux-64": {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"},
    "osx-64": {"__unix": "0", "__osx": "13.0"},
    "win-64": {"__win": "10"},
}
_PRIORITIES = {
    "strict": rattler.ChannelPriority.Strict,
    "flexible": rattler.ChannelPriority.Flexible,
    "disabled": rattler.ChannelPriority.Disabled,
}


class UnsolvableError(IsaforgeError):
    """No set of packages satisfies the request. The message is the solver's account of why."""


@dataclass(frozen=True)
class System:
    """The system to solve for, apart from its CPU.

    What is not given is taken from conda's `CONDA_OVERRIDE_*` variables, then from this machine.
    """

    platform: str = field(default_factory=host_platform)
    cuda: str | None = None
    """The CUDA version of the driver. Empty for no GPU."""
    glibc: str | None = None


class Solver:
    def __init__(
        self,
        channels: Sequence[Channel],
        target: System | None = None,
        priority: Priority | None = None,
    ) -> None:
        self.channels = tuple(channels)
        self.target = target or System()
        self.priority: Priority = priority or channels[0].settings.priority or "strict"
        self._subdirs = (self.target.platform, "noarch")
        self._indexes = [index for channel in channels for index in self._indexes_of(channel)]
        self._system = _system_packages(self.target)
        self._with_pip = self.has("pip")  # conda installs pip with Python

    def solve(
        self,
        specs: Iterable[str],
        cpu: Cpu,
        constraints: Iterable[str] = (),
        installed: Mapping[Record, rattler.RepoDataRecord] | None = None,
    ) -> tuple[Record, ...]:
        """The whole environment, by name.

        `constraints` bind only what is installed anyway. What is `installed` stays where it can.
        """
        installed = installed or {}
        solving = rattler.solve_with_sparse_repodata(
            [parse_spec(self._located(spec)) for spec in specs],
            self._indexes,
            locked_packages=list(installed.values()),
            virtual_packages=[*self._system, _virtual("__archspec", "1", cpu.archspec)],
            channel_priority=_PRIORITIES[self.priority],
            constraints=list(map(parse_spec, constraints)),
            add_pip_as_python_dependency=self._with_pip,
        )
        try:
            solution = finish(solving)
        except SolverError as error:
            raise UnsolvableError(redact(str(error)).strip()) from None
        except (OSError, rattler.exceptions.IoError) as error:
            raise IsaforgeError(f"a channel's index cannot be read: {error}") from None
        kept = {(each.name, each.version, each.build): each for each in installed}
        records = (
            kept.get((found.name.normalized, str(found.version), str(found.build)))
            or next(channel for channel in self.channels if channel.offers(found)).record(found)
            for found in solution
        )
        return tuple(sorted(records, key=lambda record: record.name))

    def builds(self, spec: str) -> list[Record]:
        """The builds that match a spec and that the solver chooses among, each once."""
        found: dict[tuple[str, str], Record] = {}
        for channel in self.channels:
            for index in self._indexes_of(channel):
                for record in map(channel.record, index.load_matching_records([parse_spec(spec)])):
                    found.setdefault((record.version, record.build), record)
            if self.priority == "strict" and (found or self._holds(channel, name_in(spec))):
                break
        return list(found.values())

    def has(self, name: str) -> bool:
        return any(self._holds(channel, name) for channel in self.channels)

    def require(self, spec: str) -> None:
        """Fail unless some channel has a package of the name that `spec` asks for."""
        parse_spec(self._located(spec))
        name = name_in(spec)
        if not self.has(name):
            names = {each for index in self._indexes for each in index.package_names()}
            where = ", ".join(channel.label for channel in self.channels)
            raise IsaforgeError(
                f"there is no package {name} for {self.target.platform} in {where}",
                did_you_mean(name, names) or "check its name, or add its channel with -c",
            )

    def _located(self, spec: str) -> str:
        """A spec with its channel's address, since rattler knows neither folders nor mirrors."""
        if not (named := channels_in(spec)):
            return spec
        channels, name = open_channels(named, override=True), name_in(spec)
        holding = (each for each in channels if self._holds(each, name))
        return next(holding, channels[0]).qualify(spec.rpartition("::")[2])

    def _holds(self, channel: Channel, name: str) -> bool:
        return bool(re.fullmatch(r"[\w.-]+", name, re.ASCII)) and any(
            any(channel.records(subdir, name)) for subdir in self._subdirs
        )

    def _indexes_of(self, channel: Channel) -> list[rattler.SparseRepoData]:
        indexes = [index for index in map(channel.index, self._subdirs) if index is not None]
        if not indexes:
            raise channel.missing()
        return indexes


def install(records: Sequence[Record], prefix: Path, progress: Progress = SILENT) -> None:
    """Make `prefix` an environment that holds exactly these packages."""
    paths = fetch_files([record.file for record in records], progress)

    async def link() -> None:
        local = [await rattler.RepoDataRecord.from_package_archive(path) for path in paths]
        await rattler.install(local, prefix, show_progress=False, execute_link_scripts=True)

    with progress.task(f"Installing {len(records)} packages"):
        try:
            finish(link())
        except InstallerError as error:
            raise IsaforgeError(f"cannot install into {prefix}: {error}") from error


def _system_packages(target: System) -> list[rattler.GenericVirtualPackage]:
    versions = dict(_SYSTEMS[target.platform])
    if target.platform == str(rattler.Subdir.current()):
        # rattler's own handling of the overrides refuses a CPU name that it does not know.
        detected = rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides())
        generic = (package.into_generic() for package in detected)
        versions = {package.name.normalized: str(package.version) for package in generic}
        versions.pop("__archspec", None)
    for name in {*versions, "__cuda", "__cuda_arch"}:
        if (override := os.environ.get(f"CONDA_OVERRIDE_{name[2:].upper()}")) is not None:
            versions[name] = override
    if target.cuda is not None:
        versions["__cuda"] = target.cuda
    if target.glibc:
        versions["__glibc"] = target.glibc
    # CEP 46: there is no compute capability without a driver, and it has no letter, as 9.0a has.
    capability = versions.get("__cuda_arch", "") if versions.get("__cuda") else ""
    versions["__cuda_arch"] = re.sub(r"(?<=\d)[af]$", "", capability)
    return [_virtual(name, version, "0") for name, version in versions.items() if version]


def _virtual(name: str, version: str, build: str) -> rattler.GenericVirtualPackage:
    try:
        parsed = rattler.Version(version)
    except InvalidVersionError:
        raise IsaforgeError(f"{version!r} is not a version of {name[2:]}", "check it") from None
    return rattler.GenericVirtualPackage(rattler.PackageName(name), parsed, BuildString(build))
