"""Where the back end gets its solves and its files: from py-rattler, or from a running conda."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from isaforge.conda.channels.records import Record, name_in
from isaforge.isa.cpu import Cpu


@dataclass(frozen=True)
class Request:
    """What the user wants of an environment."""

    specs: Sequence[str]
    pins: Sequence[str] = ()
    """The user's own constraints, which bind only what is installed anyway."""
    settled: Collection[Record] = ()
    """The installed builds that are to stay as long as they run."""

    @property
    def names(self) -> set[str]:
        return set(map(name_in, self.specs))

    def admits(self, build: Record) -> bool:
        limits = (spec for spec in (*self.specs, *self.pins) if name_in(spec) == build.name)
        return all(build.matches(spec.rpartition("::")[2]) for spec in limits)


class PackageFiles(Protocol):
    def fetch(self, builds: Sequence[Record]) -> Sequence[Path]:
        """For each, its archive, the folder that it is unpacked in, or its record in a prefix."""


class PackageSource(Protocol):
    """A solver that has the user's request, and the channels behind it."""

    def solve(self, cpu: Cpu, constraints: Sequence[str], added: Sequence[str]) -> Sequence[Record]:
        """The environment for the request and the `added` specs. Raises `ConflictError`."""

    def builds(self, specs: Sequence[str]) -> Sequence[Record]:
        """The published builds that match any of `specs`. It is called only after `solve`."""
