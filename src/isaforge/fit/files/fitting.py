"""Fitting each list of a file, and writing the file back."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from isaforge.artifacts.pythons import python_for
from isaforge.artifacts.wheel_platform import WheelPlatform
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import write_file
from isaforge.base.progress import Progress
from isaforge.fit.entry import Entry
from isaforge.fit.files.model import CondaList, PackageList, PypiList, UserFile
from isaforge.fit.files.reading import read_file
from isaforge.fit.files.text import Splice, UserText
from isaforge.fit.pypi.backend import renamed
from isaforge.fit.pypi.fitting import fit_requirements
from isaforge.fit.results import Part
from isaforge.fit.search.results import Amendment
from isaforge.fit.target import Machines


@dataclass(frozen=True)
class FittedFile:
    path: Path
    file: UserFile
    parts: dict[PackageList, Part[Any]]

    def content(self, destination: Path) -> bytes:
        changes = {listed: part.fitted.changes for listed, part in self.parts.items()}
        return self.file.source.spliced([*self.file.splices(changes), *self._moving(destination)])

    def dropped(self) -> tuple[str, ...]:
        kept = UserText("", self.content(self.path)).amendments
        return tuple(each for each in self.file.source.amendments if each not in kept)

    def write(self, destination: Path) -> None:
        content = self.content(destination)
        now = destination.read_bytes() if destination.is_file() else None
        if destination.resolve() == self.path.resolve() and now != self.file.source.content:
            raise IsaforgeError(f"{self.path} changed meanwhile", "run the command again")
        if content != now:
            write_file(destination, content)

    def _moving(self, destination: Path) -> Iterator[Splice]:
        """A copy in another folder must still find the files that it includes."""
        if destination.parent.resolve() != self.path.parent.resolve():
            for offset, text in self.file.relative_paths:
                moved = (self.path.parent / text).resolve()
                if moved.anchor == destination.resolve().anchor:
                    moved = Path(os.path.relpath(moved, destination.resolve().parent))
                yield Splice(offset, moved.as_posix(), len(text))


def fit_file(
    path: Path, machines: Machines, allow: Collection[str], progress: Progress
) -> FittedFile:
    file = read_file(path)
    parts: dict[PackageList, Part[Any]] = {}

    def fit(listed: PackageList, inherited: Sequence[Amendment]) -> Part[Any]:
        if isinstance(listed, CondaList):
            from isaforge.fit.files.conda_lists import fit_conda_list

            return fit_conda_list(listed, inherited, machines, allow, progress)
        return _fit_pypi_list(listed, inherited, parts, machines, allow, progress)

    for listed in file.lists:
        inherited = [each for base in listed.bases for each in parts[base].fitted.changes]
        try:
            part = fit(listed, inherited)
        except IsaforgeError:
            if not inherited:
                raise
            # Our own bound may be the cause. Without it, the search names the request that fails.
            part = fit(listed, ())
            if not part.fitted.unfit:
                raise
            new = tuple(each for each in part.fitted.changes if each not in inherited)
            part = replace(part, fitted=replace(part.fitted, changes=new))
        parts[listed] = replace(part, label=listed.label)
    return FittedFile(path, file, parts)


def _fit_pypi_list(
    listed: PypiList,
    inherited: Sequence[Amendment],
    parts: dict[PackageList, Part[Any]],
    machines: Machines,
    allow: Collection[str],
    progress: Progress,
) -> Part[Any]:
    wanted = listed.wanted
    swaps = {each.name: each.spec for each in inherited if each.kind == "swap"}
    requested = [
        replace(each, text=renamed(each.text, swaps[each.name]), name=swaps[each.name])
        if each.name in swaps
        else each
        for each in wanted.requested
    ]
    requested += [Entry(each.spec, each.name) for each in inherited if each.kind == "add"]
    bounds = (Entry(each.spec, each.name) for each in inherited if each.kind == "bound")
    wanted = replace(wanted, requested=tuple(requested), constraints=(*wanted.constraints, *bounds))
    if below := listed.beside:
        from isaforge.fit.files.conda_lists import python_in, python_packages

        records = parts[below].fitted.packages
        python = python_in(records, wanted.requested[0])
        platform = WheelPlatform.of(python, machines.glibc or below.glibc, below.subdir)
        wanted = replace(wanted, present=python_packages(records, progress))
    else:
        python = python_for(wanted.folder, listed.requires_python, machines.python)
        platform = WheelPlatform.of(python, machines.glibc)
    return fit_requirements(wanted, platform, machines.cpus, allow=allow, progress=progress)
