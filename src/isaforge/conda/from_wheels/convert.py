"""Wheels as conda packages of one name, each gated by what its code requires."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from packaging.version import Version

from isaforge.artifacts.subdirs import host_platform
from isaforge.audit.artifact import ArtifactAudit
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import SILENT, Progress
from isaforge.base.scratch import scratch_folder
from isaforge.conda.auditor import audit_files
from isaforge.conda.channels.index import INDEX, check_folder, publish
from isaforge.conda.channels.opening import open_channels
from isaforge.conda.from_wheels.layout import WheelInConda, read_wheel, unpack
from isaforge.conda.from_wheels.requirements import MappedRequirements, conda_name, map_requirements
from isaforge.conda.gate import Gating, gate_packages, gating, pins
from isaforge.conda.package import Package, write_package
from isaforge.conda.solver import Solver, System
from isaforge.isa.features import ordered
from isaforge.levels.names import level_tag

_GIL_FROM = Version("3.9")
"""The first Python for which conda-forge has `python-gil`."""


@dataclass(frozen=True)
class ConversionOptions:
    name: str | None = None
    """The conda package's name. By default, the name that all the wheels' names begin with."""
    channels: tuple[str, ...] = ("conda-forge",)
    """Where its dependencies are to come from."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Conda names of dependencies, by their names on PyPI."""


@dataclass(frozen=True)
class Converted:
    wheel: WheelInConda
    audit: ArtifactAudit
    gating: Gating
    packages: tuple[Package, ...]
    """More than one where the wheel's dependencies differ between Pythons."""
    unmapped: tuple[str, ...]


@dataclass(frozen=True)
class Conversion:
    name: str
    folder: Path
    channels: tuple[str, ...]
    wheels: tuple[Converted, ...]
    """From the least demanding up."""
    pins: tuple[str, ...]


def convert_wheels(
    paths: Sequence[Path],
    folder: Path,
    options: ConversionOptions | None = None,
    progress: Progress = SILENT,
) -> Conversion:
    """Audit the wheels, and add them with their gates and pins to the channel `folder`."""
    options = options or ConversionOptions()
    check_folder(folder)
    sources = open_channels(options.channels, override=True, progress=progress)
    wheels = list(map(read_wheel, dict.fromkeys(paths)))
    name = _package_name(wheels, options.name)
    platform = next((wheel.subdir for wheel in wheels if wheel.subdir), host_platform())
    planner = _Planner(name, platform, folder, options, progress)
    audits = audit_files([wheel.path for wheel in wheels], progress)
    converted = sorted(map(planner.plan, wheels, audits), key=lambda each: each.gating.rank)
    _refuse_twins(converted)

    gates = gate_packages(spec for each in converted for spec in each.gating.dependencies)
    own_pins = _pins(name, converted)
    with scratch_folder() as scratch:
        built = [path for each in converted for path in _write(each, scratch, progress)]
        publish(folder, [*gates, *own_pins, *built])
    locations = tuple(channel.location for channel in sources)
    pin_names = tuple(pin.name for pin in own_pins)
    return Conversion(name, folder.resolve(), locations, tuple(converted), pin_names)


@dataclass(frozen=True)
class _Planner:
    name: str
    platform: str
    folder: Path
    options: ConversionOptions
    progress: Progress

    def plan(self, wheel: WheelInConda, audit: ArtifactAudit) -> Converted:
        if audit.level is None and wheel.subdir:
            raise IsaforgeError(f"{wheel.path} holds no code for x86-64", "use a wheel that does")
        at_risk = {hazard.evidence.feature for hazard in audit.hazards}
        subdir, gate = wheel.subdir or self.platform, gating(audit.requires | at_risk)
        known = self._known(subdir)

        def mapped(python: str) -> MappedRequirements:
            own = map_requirements(wheel.requirements, python, subdir, known, self.options.renamed)
            return (
                _with_gil(own, known) if wheel.needs_gil and Version(python) >= _GIL_FROM else own
            )

        groups = [(list(pythons), needs) for needs, pythons in groupby(wheel.pythons, mapped)]
        packages = tuple(
            self._package(wheel, gate, pythons, needs.specs) for pythons, needs in groups
        )
        unmapped = dict.fromkeys(each for _, needs in groups for each in needs.unmapped)
        return Converted(wheel, audit, gate, packages, tuple(unmapped))

    def _package(
        self, wheel: WheelInConda, gate: Gating, pythons: list[str], specs: Sequence[str]
    ) -> Package:
        first, last = pythons[0], pythons[-1]
        unbounded = wheel.open_ended and last == wheel.pythons[-1]
        ceiling = "" if unbounded else f",<3.{int(last.split('.')[1]) + 1}.0a0"
        floor = first.removesuffix(".0")
        python = (wheel.abi or f"py{floor.replace('.', '')}").replace("cp", "py")
        constrains = [f"python_abi {first}.* *_{wheel.abi}"] if wheel.abi else []
        if wheel.needs_free_threading:
            python, constrains = f"{python}t", ["python_abi * *t"]
        return Package(
            self.name,
            # A local part, as in 2.4.0+noavx, would decide between the builds before the gate can.
            Version(wheel.name.version).public,
            f"{python}_{_build_suffix(gate)}",
            gate.rank,
            depends=(f"python >={floor}{ceiling}", *wheel.system, *specs, *gate.dependencies),
            constrains=tuple(constrains),
            subdir=wheel.subdir or self.platform,
            summary=wheel.summary,
            license=wheel.license,
            entry_points=wheel.entry_points,
        )

    def _known(self, subdir: str) -> Callable[[str], bool]:
        """Whether the channels have a package. They are read only if that is ever asked."""

        @functools.cache
        def solver() -> Solver:
            own = [str(self.folder.resolve())] if (self.folder / "noarch" / INDEX).exists() else []
            channels = open_channels(
                [*own, *self.options.channels], without=self.folder, progress=self.progress
            )
            return Solver(channels, System(subdir))

        return functools.cache(lambda name: solver().has(name))


def _with_gil(needs: MappedRequirements, known: Callable[[str], bool]) -> MappedRequirements:
    """What CEP 20 gives an abi3 package, to keep it out of free-threaded Python."""
    if known("python-gil"):
        return replace(needs, specs=("cpython", "python-gil", *needs.specs))
    reason = "python-gil: in none of the channels, so nothing keeps it from free-threaded Python"
    return replace(needs, unmapped=(*needs.unmapped, reason))


def _package_name(wheels: Sequence[WheelInConda], given: str | None) -> str:
    names = sorted({wheel.name.name for wheel in wheels}, key=len)
    if not given and not all(f"{each}-".startswith(f"{names[0]}-") for each in names):
        remedy = "if they are builds of one package, say what to call it with --name"
        raise IsaforgeError(f"the wheels are of different projects: {', '.join(names)}", remedy)
    name = given.lower() if given else conda_name(names[0])
    if not re.fullmatch(r"[a-z0-9_][a-z0-9_.-]*", name):
        raise IsaforgeError(f"{name!r} is not a conda name", "use letters, digits, -, _ and .")
    return name


def _pins(name: str, converted: Sequence[Converted]) -> list[Package]:
    """A pin leads only to a build that runs on all of its level, and so not to one for AVX."""
    newest = max((each.packages[0].version for each in converted), key=Version)
    levels = sorted({each.gating.level for each in converted if not each.gating.features})
    return [
        replace(pin, depends=(f"{name} * *_{_build_suffix(Gating(level))}",))
        for level, pin in zip(levels, pins(name, newest, levels), strict=True)
    ]


def _build_suffix(gate: Gating) -> str:
    return "_".join([level_tag(gate.level), *ordered(gate.features), str(gate.rank)])


def _refuse_twins(converted: Sequence[Converted]) -> None:
    origins: dict[tuple[str, str], Path] = {}
    for each in converted:
        for package in each.packages:
            other = origins.setdefault((package.subdir, package.file_name), each.wheel.path)
            if other != each.wheel.path:
                raise IsaforgeError(
                    f"{other} and {each.wheel.path} run on the same CPUs, "
                    "so no solver could choose between them",
                    "leave one out",
                )


def _write(converted: Converted, scratch: Path, progress: Progress) -> Iterator[Path]:
    with (
        progress.task(f"Converting {converted.wheel.path.name}"),
        scratch_folder() as unpacked,
    ):
        files = unpack(converted.wheel, unpacked)
        for package in converted.packages:
            yield write_package(package, scratch, files)
