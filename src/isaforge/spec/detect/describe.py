"""A source tree as a Project with a name and a version that conda accepts."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import Progress
from isaforge.spec import values
from isaforge.spec.detect.licenses import license_files, license_of
from isaforge.spec.detect.native import NATIVE_SYSTEMS
from isaforge.spec.detect.project import Project
from isaforge.spec.detect.python.project import is_python_project, python_project
from isaforge.spec.detect.version import conda_version, stated_version
from isaforge.spec.model import About

_NO_VERSION = "0.0.0"


def describe(tree: Path, label: str, progress: Progress) -> Project:
    """`label` is the name of the folder or archive, for what the project's files do not say."""
    try:
        project = reader_for(tree, label, progress)(tree)
    except (AttributeError, TypeError) as error:
        message = f"the metadata of {label} has a value of the wrong type ({error})"
        raise IsaforgeError(message, "correct its pyproject.toml or Cargo.toml") from error
    labelled = re.fullmatch(r"(.+?)(?:[-_]v?(\d+\.[\w.]+))?", label)
    assert labelled
    name = re.sub(r"[^a-z0-9_.]+", "-", (project.name or labelled[1]).lower()).strip("-.")
    stated = None if project.version else stated_version(tree, project.build.system)
    version = stated.version if stated else conda_version(project.version or labelled[2] or "")
    warnings = [*project.warnings]
    if not version:
        warnings.append(f"the project states no version, so the spec says {_NO_VERSION}")
    if any(tree.rglob("*.cu")):
        warnings.append("the project has CUDA sources: to compile them, give the spec a `cuda`")
    return replace(
        project,
        name=name or "package",
        version=version or _NO_VERSION,
        about=_completed(project.about, tree),
        warnings=tuple(warnings),
    )


def reader_for(tree: Path, label: str, progress: Progress) -> Callable[[Path], Project]:
    """What reads a project of this tree's build system. Raises if it has none."""
    if is_python_project(tree):
        return partial(python_project, progress=progress)
    for files, reader in NATIVE_SYSTEMS.values():
        if any((tree / name).is_file() for name in files):
            return reader
    others = (files[0] for files, _ in NATIVE_SYSTEMS.values())
    known = ", ".join(["pyproject.toml", "setup.py", *others])
    raise IsaforgeError(
        f"{label} has no build system that isaforge knows: it holds none of {known}",
        "name the folder that has one, or write a build.sh that installs into $PREFIX",
    )


def _completed(about: About, tree: Path) -> About:
    homepage = None
    with suppress(IsaforgeError):
        homepage = values.url(about.homepage or "")
    return About(
        " ".join((about.summary or "").split()),
        homepage,
        license_of(tree, about.license),
        about.license_files or license_files(tree),
    )
