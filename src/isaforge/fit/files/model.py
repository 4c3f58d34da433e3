"""What every kind of file comes down to: lists of packages, and a way to amend each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from isaforge.fit.entry import Entry
from isaforge.fit.files.text import Splice, UserText
from isaforge.fit.pypi.inputs import Requirements, parsed
from isaforge.fit.search.results import Amendment


@dataclass(frozen=True, eq=False)
class CondaList:
    specs: tuple[Entry, ...]
    channels: tuple[Entry, ...]
    constraints: tuple[Entry, ...] = ()
    subdir: str | None = None
    glibc: str | None = None
    priority: str | None = None
    label: str = ""
    bases: tuple[CondaList, ...] = ()
    """The lists whose entries are among these too, and whose amendments therefore hold here."""


@dataclass(frozen=True, eq=False)
class PypiList:
    wanted: Requirements
    requires_python: str = ""
    label: str = ""
    bases: tuple[PypiList, ...] = ()
    beside: CondaList | None = None
    """The conda packages that it is installed on top of."""


PackageList = CondaList | PypiList
Amendments = Mapping[PackageList, Sequence[Amendment]]


@dataclass(frozen=True)
class UserFile:
    source: UserText
    lists: tuple[PackageList, ...]
    """Each after those that it rests on."""
    splices: Callable[[Amendments], Iterable[Splice]]
    installing: Callable[[Path], list[str]]
    """The command that installs a file of this kind."""
    relative_paths: tuple[tuple[int, str], ...] = ()
    """The offset and text of each path that starts from the file's folder."""


def with_marker(change: Amendment, entries: Iterable[Entry]) -> str:
    """A requirement that applies only where the requests for its package do."""
    markers = [
        requirement.marker if (requirement := parsed(each)) else None
        for each in entries
        if each.name == change.name
    ]
    if not markers or not all(markers):
        return change.spec
    either = " or ".join(dict.fromkeys(map(str, markers)))
    return f"{change.spec}; " + either.replace('"', "'")
