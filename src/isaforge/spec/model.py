"""The spec: what to build, and at which levels."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from isaforge.audit.checks.level import Accepted
from isaforge.isa.features import DEFAULT_LEVELS
from isaforge.levels.names import LEVEL_GATE
from isaforge.spec.pythons import is_free_threaded, minor_version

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
    run_exports: tuple[str, ...] = ()
    """What a package that is built against this one needs: requirements, or pins such as `x.x`."""
    abi3: bool = False
    """The project builds for Python's stable ABI, so that one build serves later Pythons too."""


def is_pin(run_export: str) -> bool:
    """`x.x` stands for the package itself, from this version up to its next minor one."""
    return bool(re.fullmatch(r"x(\.x)*", run_export))


@dataclass(frozen=True)
class Requirements:
    """Conda packages, beyond the compilers and the build system's own tools.

    Like every conda requirement in a spec, each may end in an environment marker.
    """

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
class Benchmark:
    """Commands that are timed at each level, and the files of the source that they need."""

    commands: tuple[str, ...] = ()
    files: tuple[str, ...] = ()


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
    patches: tuple[Path, ...] = ()
    python_min: str | None = None
    """The oldest Python that the project supports."""
    benchmark: Benchmark = Benchmark()

    @property
    def makes_wheels(self) -> bool:
        return self.build.system == "python"

    @property
    def built_pythons(self) -> tuple[str, ...]:
        """Those that get a build of their own. Of those that share one, that is the oldest."""
        oldest = min(filter(self.is_abi3, self.pythons), key=minor_version, default=None)
        return tuple(each for each in self.pythons if each == oldest or not self.is_abi3(each))

    def is_abi3(self, python: str | None) -> bool:
        """Free-threaded Python cannot load an abi3 module, so it always gets its own build."""
        return bool(self.build.abi3 and python and not is_free_threaded(python))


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
