"""What a build gave."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.builder.timing.speed import Speed
from isaforge.spec.matrix import Job


class FailedTestsError(IsaforgeError):
    """The spec's tests or its benchmark fail: a finding, not a failure to do the job."""


@dataclass(frozen=True)
class Tested:
    """Whether the spec's tests passed for one build. Tests that fail raise instead."""

    tested: bool
    cpu: str | None = None
    """The CPU that they passed on."""
    emulated: bool = False
    reason: str | None = None
    """Why the build is untested."""
    imitated: bool = False
    """They ran on this machine, which was held to that CPU's features."""

    @property
    def where(self) -> str:
        if self.emulated:
            return f"on an emulated {self.cpu}"
        return f"natively as {self.cpu}" if self.imitated else "natively"


@dataclass(frozen=True)
class Built:
    job: Job
    path: Path
    platform: str
    """A wheel's platform tag, or a conda package's subdir."""
    requires: frozenset[str]
    test_run: Tested
    reused: bool
    """It was not compiled in this run."""
    size: int
    """Of its file, in bytes."""


@dataclass(frozen=True)
class Timing:
    """One benchmark command, run with one build."""

    command: str
    job: Job
    seconds: float
    """The median of its runs."""
    baseline: int
    """The lowest level that was timed, which `speed` is against."""
    speed: Speed
    against_lower: Mapping[int, Speed]
    """Its speed against each lower level."""


@dataclass(frozen=True)
class BuildResult:
    name: str
    version: str
    builds: tuple[Built, ...]
    channel: Path | None
    wheels: Path | None
    bundles: tuple[Path, ...]
    logs: Path
    warnings: tuple[str, ...]
    timings: tuple[Timing, ...] = ()
