"""Finding each job's file among what other machines built."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from isaforge.artifacts.wheel_name import WheelName
from isaforge.base.errors import InvalidInputError, Problem
from isaforge.base.files import sha256_of
from isaforge.isa.features import level_named
from isaforge.spec.matrix import Job, package_file
from isaforge.spec.model import Spec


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
        # An abi3 wheel serves later Pythons too, but each one's own is to be preferred.
        own = [path for path in matches if f"-{_python_tag(job)}-" in path.name]
        found = {sha256_of(path): path for path in own or matches}
        if len(found) == 1:
            (parts[job],) = found.values()
        elif found:
            message = f"several files are {job}: {', '.join(map(str, found.values()))}"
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
        and _serves(wheel, _python_tag(job))
        and _level_of(wheel, path.relative_to(folder.parent)) == job.level
    )


def _level_of(wheel: WheelName, path: Path) -> int | None:
    """Other tools cannot label a wheel, so a folder named `x86-64-v3` stands for the label."""
    if wheel.label:
        return level_named(wheel.label)
    folders = (part for part in reversed(path.parts) if part.startswith("x86"))
    return next(filter(None, map(level_named, folders)), 1)


def _python_tag(job: Job) -> str:
    return "cp" + (job.python or "").replace(".", "")


def _serves(wheel: WheelName, python_tag: str) -> bool:
    version = (3, int(python_tag.removeprefix("cp3")))
    tags = [
        *cpython_tags(version, [python_tag], ["any"]),
        *compatible_tags(version, python_tag, ["any"]),
    ]
    return not replace(wheel, platform="any").tags.isdisjoint(tags)


def same_version(first: str, second: str) -> bool:
    try:
        return Version(first) == Version(second)
    except InvalidVersion:
        return False
