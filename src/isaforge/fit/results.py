"""What fitting a file or an environment comes to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Literal

from isaforge.fit.entry import Entry
from isaforge.fit.search.results import Candidate, Fitted, P_co
from isaforge.fit.target import Machines
from isaforge.isa.cpu import Cpu


@dataclass(frozen=True)
class Part(Generic[P_co]):
    """One list of packages that one installer takes, fitted."""

    ecosystem: Literal["pypi", "conda"]
    fitted: Fitted[P_co]
    entries: tuple[Entry, ...] = ()
    """What the user asked for, with the constraints."""
    python: str | None = None
    """The version that it was solved for, such as `3.12`."""
    label: str = ""
    """The extra, group or environment. Empty for a file's main list."""
    sources: Mapping[str, str] = field(default_factory=dict)
    """By the name of an unfit package, what `isaforge init` takes to describe its source."""
    installed: Mapping[str, str] = field(default_factory=dict)
    """In an environment, the version of each package before the repair."""

    def places(self, name: str) -> list[str]:
        """The lines that name a package."""
        return list(dict.fromkeys(e.place for e in self.entries if e.name == name and e.file))

    def having(self, runs: str) -> list[P_co]:
        return [
            each for each in self.fitted.packages if self.fitted.outlooks[each.name].runs == runs
        ]


@dataclass(frozen=True)
class Import:
    """One module that was imported, or one program that was started, as one CPU."""

    target: str
    cpu: Cpu
    runs: Literal["yes", "no", "unsure"]
    message: str


@dataclass(frozen=True)
class Fit:
    subject: Path
    kind: Literal["file", "environment", "package"]
    machines: Machines
    parts: tuple[Part[Candidate], ...]
    due: bool
    """Whether the file or the environment has to change."""
    steps: tuple[str, ...] = ()
    """In an environment, the commands of the repair."""
    dropped: tuple[str, ...] = ()
    """In a file, our earlier amendments that are not needed any more."""
    allow: frozenset[str] = frozenset()
    applied_to: Path | None = None
    """The file that was written, or the environment that was repaired."""
    install: str | None = None
    """The command that installs the result, or makes a repair last."""
    imports: tuple[Import, ...] | None = None
    """What was tried as each CPU, where that was asked for."""

    @property
    def unaudited(self) -> list[tuple[Part[Candidate], Candidate]]:
        found = ((part, each) for part in self.parts for each in part.having("unaudited"))
        return [(part, each) for part, each in found if each.name not in self.allow]

    @property
    def is_incomplete(self) -> bool:
        """Whether something was not audited, or failed to import whatever the CPU."""
        return bool(self.unaudited) or any(each.runs == "unsure" for each in self.imports or ())

    @property
    def fails(self) -> bool:
        """Whether something does not run, even as amended."""
        crashed = any(each.runs == "no" for each in self.imports or ())
        return crashed or any(part.fitted.unfit for part in self.parts)
