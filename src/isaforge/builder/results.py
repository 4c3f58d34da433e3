"""What a build gave."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.spec.matrix import Job


class FailedTestsError(IsaforgeError):
    """The spec's tests fail: a finding, not a failure to do the job."""


@dataclass(frozen=True)
class Tested:
    """Whether the spec's tests passed for one build. Tests that fail raise instead."""

    tested: bool
    cpu: str | None = None
    """The CPU that they passed on."""
    emulated: bool = False
    reason: str | None = None
    """Why the build is untested."""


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
