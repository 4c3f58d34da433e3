"""Finding each job's file among what other machines built."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import canonicalize_name

from isaforge.artifacts.wheel_name import WheelName
from isaforge.base.errors import InvalidInputError, Problem
from isaforge.base.files import sha256_of
from isaforge.isa.features import level_named
from isaforge.spec.matrix import Job, package_file
from isaforge.spec.model import RUNNING_PYTHON, Spec
from isaforge.spec.pythons import minor_version, wheel_tags
from isaforge.spec.versions import same_version


def find_parts(spec: Spec, jobs: Sequence[Job], folders: Sequence[Path]) -> dict[Job, Path]:
    """A merge is whole or not at all: with a level missing, some CPUs would get nothing."""
    files = [(folder, path) for folder in folders for path in _files(folder)]
    # The wheels may have another name than the conda package, but not where some have its own.
    projects = {path: wheel.name for _, path in files if (wheel := WheelName.of(path))}
    if (name := canonicalize_name(spec.name)) in projects.values():
        files = [(folder, path) for folder, path in files if projects.get(path, name) == name]
    where = ", ".join(map(str, folders))
    parts, problems = {}, []
    for job in jobs:
        matches = [path for folder, path in files if _is_for(spec, job, folder, path)]
        found = _best(job, matches)
        if len(found) == 1:
            (parts[job],) = found
        elif found:
            message = f"several files are {job}: {', '.join(map(str, found))}"
            problems.append(Problem(where, None, message, "remove all but one"))
        else:
            remedy = f"isaforge build {spec.file} --level {job.level} --only {job.kind} -o DIR"
            message = f"nothing here is {job} of {spec.name} {spec.version}"
            problems.append(Problem(where, None, message, remedy))
    if problems:
        raise InvalidInputError(problems)
    return parts


def _files(folder: Path) -> Iterator[Path]:
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = sorted(name for name in subfolders if name != "bundle" and name[0] != ".")
        yield from (Path(parent, name) for name in sorted(names))


def _is_for(spec: Spec, job: Job, folder: Path, path: Path) -> bool:
    if job.kind == "conda":
        return path.name == package_file(spec, job)
    wheel = WheelName.of(path)
    return bool(
        wheel
        and wheel.system == "linux_x86_64"
        and same_version(wheel.version, spec.version)
        and _rank(wheel, job) is not None
        and _level_of(wheel, path.relative_to(folder.parent)) == job.level
    )


def _level_of(wheel: WheelName, path: Path) -> int | None:
    """Other tools cannot label a wheel, so a folder named `x86-64-v3` stands for the label."""
    if wheel.label:
        return level_named(wheel.label)
    folders = (part for part in reversed(path.parts) if part.startswith("x86"))
    return next(filter(None, map(level_named, folders)), 1)


def _rank(wheel: WheelName, job: Job) -> int | None:
    """Where the job's Python has the wheel in its order of preference, if it can install it."""
    python = job.python or RUNNING_PYTHON
    version, (interpreter, abi) = (3, minor_version(python)), wheel_tags(python)
    tags = [*cpython_tags(version, [abi], ["any"]), *compatible_tags(version, interpreter, ["any"])]
    own = replace(wheel, platform="any").tags
    return next((rank for rank, tag in enumerate(tags) if tag in own), None)


def _best(job: Job, matches: Sequence[Path]) -> list[Path]:
    """The different files that suit a job best."""
    if job.kind == "wheel" and matches:
        wheels = {path: WheelName.parse(path.name) for path in matches}
        ranks = {path: _rank(wheel, job) or 0 for path, wheel in wheels.items()}
        matches = [path for path in matches if ranks[path] == min(ranks.values())]
        # Each Python's job may have built the same abi3 wheel, and any of them serves all.
        names = {wheels[path].with_label(None) for path in matches}
        if len(names) == 1 and not names.pop().abi.startswith("cp"):
            return [matches[0]]
    return list({sha256_of(path): path for path in matches}.values())
