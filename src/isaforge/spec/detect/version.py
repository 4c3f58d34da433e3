"""The version that a project's files or its git tags state, found without running its code."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packaging.version import InvalidVersion, Version

from isaforge.base.errors import IsaforgeError
from isaforge.base.process import run
from isaforge.base.programs import find_program
from isaforge.spec import values
from isaforge.spec.detect.native import NATIVE_SYSTEMS
from isaforge.spec.detect.project import first_match, text_of, toml_of
from isaforge.spec.detect.python.metadata import backend_version

_ASKS_GIT = re.compile(r"setuptools.scm|scm_version|hatch.vcs|versioneer|versioningit")


@dataclass(frozen=True)
class StatedVersion:
    version: str
    origin: str
    """What states it, as a message names that."""
    kind: Literal["exact", "numbers", "earlier"]
    """`numbers`: it may leave out the last ones, or an `rc1`. `earlier`: commits have followed."""


def stated_version(tree: Path, system: str, directory: str | None = None) -> StatedVersion | None:
    project = tree / (directory or "")
    try:
        stated = _python_version(project, tree) if system == "python" else _other(project, system)
    except (AttributeError, TypeError):
        return None  # The build tool will say what is wrong with its own file.
    # 0.0.0 is what projects write until a release fills the number in.
    return stated if stated and stated.version.strip("0.") else None


def conda_version(text: str) -> str:
    """The nearest that conda accepts, or nothing."""
    try:
        return str(Version(text)) if "-" in text else values.version(text.removeprefix("v"))
    except (InvalidVersion, IsaforgeError):
        return ".".join(re.findall(r"[A-Za-z0-9]+", text)) if text[:1].isdigit() else ""


def _python_version(project: Path, repository: Path) -> StatedVersion | None:
    pyproject = toml_of(project, "pyproject.toml")
    said = {
        "its pyproject.toml": pyproject.get("project", {}).get("version"),
        "its PKG-INFO": first_match(r"^Version:([^\n]*)", text_of(project, "PKG-INFO")),
        "its build file": backend_version(project, pyproject),
    }
    for origin, version in said.items():
        if version:
            return StatedVersion(conda_version(str(version)), origin, "exact")
    settings = text_of(project, "pyproject.toml") + text_of(project, "setup.py")
    return _tagged(repository) if _ASKS_GIT.search(settings) else None


def _other(project: Path, system: str) -> StatedVersion | None:
    files, reader = NATIVE_SYSTEMS[system]
    file = next((name for name in files if (project / name).is_file()), None)
    if file and (version := conda_version(reader(project).version)):
        return StatedVersion(version, f"its {file}", "numbers")
    if version := first_match(r"\A\s*v?(\d\S*)\s*\Z", text_of(project, "VERSION", "VERSION.txt")):
        return StatedVersion(conda_version(version), "its VERSION file", "numbers")
    return _tagged(project)


def _tagged(tree: Path) -> StatedVersion | None:
    if not (tag := re.search(r"(\d+\.\S+?)(-\d+-g\w+)?$", _described(tree))):
        return None
    if tag[2]:
        return StatedVersion(conda_version(tag[1]), "its last git tag", "earlier")
    return StatedVersion(conda_version(tag[1]), "its git tag", "exact")


def _described(tree: Path) -> str:
    """What `git describe` says, or said when an archive was made of the repository."""
    if (git := find_program("git")) and (tree / ".git").exists():
        return run([git, "describe", "--tags", "--match", "*[0-9].[0-9]*"], cwd=tree).output
    return first_match(r"^describe-name: *([^$\s]*)", text_of(tree, ".git_archival.txt"))
