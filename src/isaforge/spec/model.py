"""The spec: what to build, and at which levels."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from isaforge.audit.checks.level import Accepted
from isaforge.isa.features import DEFAULT_LEVELS
from isaforge.levels.names import LEVEL_GATE

SCHEMA = 1
SYSTEMS = ("python", "cmake", "meson", "autotools", "make", "cargo", "go", "bazel", "script")
LANGUAGES = ("c", "cxx", "fortran", "rust", "go")
DEFAULT_CHANNELS = ("conda-forge",)
RUNNING_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


@dataclass(frozen=True)
class RemoteSource:
    url: str
    sha256: str


@dataclass(frozen=True)
class BuildSettings:
    """How the source becomes installed files."""

    system: str
    languages: tuple[str, ...] = ("c", "cxx")
    number: int = 0
    directory: str | None = None
    """Where in the source the project is, if not at its top."""
    args: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    script: str | None = None
    script_windows: str | None = None


@dataclass(frozen=True)
class Requirements:
    """Conda packages, beyond the compilers and the build system's own tools."""

    build: tuple[str, ...] = ()
    host: tuple[str, ...] = ()
    run: tuple[str, ...] = ()


@dataclass(frozen=True)
class Needs:
    """What tests need beside the package: for a conda package, and for a wheel."""

    conda: tuple[str, ...] = ()
    pypi: tuple[str, ...] = ()


@dataclass(frozen=True)
class SpecTests:
    """The spec's tests."""

    imports: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    needs: Needs = Needs()
    level_needs: Mapping[int, Needs] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.imports or self.commands)

    def needs_at(self, level: int) -> Needs:
        extra = self.level_needs.get(level, Needs())
        return Needs(self.needs.conda + extra.conda, self.needs.pypi + extra.pypi)


@dataclass(frozen=True)
class About:
    summary: str | None = None
    homepage: str | None = None
    license: str | None = None
    license_files: tuple[str, ...] = ()
    maintainers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cuda:
    version: str
    capabilities: tuple[str, ...]


@dataclass(frozen=True)
class Spec:
    """A package to build from source."""

    file: Path
    name: str
    version: str
    source: Path | RemoteSource
    build: BuildSettings
    about: About = About()
    requirements: Requirements = Requirements()
    test: SpecTests = field(default_factory=SpecTests)
    accept: tuple[Accepted, ...] = ()
    levels: tuple[int, ...] = DEFAULT_LEVELS
    pythons: tuple[str, ...] = ()
    cuda: Cuda | None = None
    gate: str = LEVEL_GATE
    glibc: str | None = None
    channels: tuple[str, ...] = DEFAULT_CHANNELS

    @property
    def makes_wheels(self) -> bool:
        return self.build.system == "python"


@dataclass(frozen=True)
class SelectorSpec:
    """A selector over builds that others published."""

    file: Path
    name: str
    version: str | None = None
    """A conda version range that the builds must be in."""
    cuda: str | None = None
    levels: tuple[int, ...] = DEFAULT_LEVELS
    pythons: tuple[str, ...] = ()
    channels: tuple[str, ...] = DEFAULT_CHANNELS
