"""A Python project's metadata: as it is written down, or else as its build backend computes it."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from warnings import catch_warnings

from isaforge.artifacts.metadata import Metadata
from isaforge.base.errors import IsaforgeError
from isaforge.base.process import run
from isaforge.base.progress import Progress
from isaforge.base.scratch import scratch_folder
from isaforge.base.text import decode
from isaforge.levels.variables import clean_environment
from isaforge.spec.detect.native import cargo_project, meson_project
from isaforge.spec.detect.project import text_of

_DEFAULT_BACKEND = ["setuptools"]


@dataclass(frozen=True)
class ProjectMetadata:
    name: str
    version: str
    summary: str | None
    urls: Mapping[str, str]
    license: str | None
    classifiers: Sequence[str]
    requires_python: str | None
    requires: Sequence[str]
    build_requires: Sequence[str]
    license_files: Sequence[str]
    top_level: Sequence[str] = ()


def read_metadata(tree: Path, pyproject: dict[str, Any], progress: Progress) -> ProjectMetadata:
    """Asking the backend runs the project's code, and downloads, so it comes last."""
    backend = pyproject.get("build-system", {}).get("requires", _DEFAULT_BACKEND)
    if "setup_requires" not in text_of(tree, "setup.py") + text_of(tree, "setup.cfg"):
        if declared := _declared(tree, pyproject, backend):
            return declared
        if (tree / "PKG-INFO").is_file():
            return _core_metadata(tree / "PKG-INFO", _egg_info(tree), backend)
    # The backend's warnings are about the project's packaging, and will be in the build's log.
    with (
        progress.task("Asking the project's build backend for its metadata"),
        catch_warnings(action="ignore"),
    ):
        return _computed(tree)


def _egg_info(tree: Path) -> Path:
    return next(iter([*tree.glob("*.egg-info"), *tree.glob("*/*.egg-info")]), tree)


def _declared(tree: Path, pyproject: dict[str, Any], backend: list[str]) -> ProjectMetadata | None:
    project = pyproject.get("project", {})
    version = project.get("version") or backend_version(tree, pyproject)
    if not (project.get("name") and version) or "dependencies" in project.get("dynamic", ()):
        return None
    licence = project.get("license")
    return ProjectMetadata(
        project["name"],
        str(version),
        project.get("description"),
        project.get("urls", {}),
        licence.get("text") if isinstance(licence, dict) else licence,
        project.get("classifiers", ()),
        project.get("requires-python"),
        project.get("dependencies", ()),
        backend,
        project.get("license-files", ()),
        text_of(_egg_info(tree), "top_level.txt").split(),
    )


def backend_version(tree: Path, pyproject: dict[str, Any]) -> str:
    """These two take it from their own files, and would need their compilers to tell us."""
    backend = pyproject.get("build-system", {}).get("build-backend")
    if backend == "maturin":
        settings = pyproject.get("tool", {}).get("maturin", {})
        return cargo_project(tree, settings.get("manifest-path", "Cargo.toml")).version
    return meson_project(tree).version if backend == "mesonpy" else ""


def _core_metadata(file: Path, folder: Path, build_requires: Sequence[str]) -> ProjectMetadata:
    """`folder` has setuptools' own files, which hold what older metadata lacks."""
    metadata = Metadata.parse(text_of(file.parent, file.name).encode())
    said = {
        key.lower(): value for key, (*_, value) in metadata.by_name().items() if value != "UNKNOWN"
    }
    urls = dict(url.partition(",")[::2] for url in metadata.get_all("Project-URL"))
    return ProjectMetadata(
        said.get("name", ""),
        said.get("version", ""),
        said.get("summary"),
        {"homepage": said["home-page"]} if "home-page" in said else urls,
        said.get("license-expression") or said.get("license"),
        metadata.get_all("Classifier"),
        said.get("requires-python"),
        metadata.get_all("Requires-Dist") or [*_egg_requires(text_of(folder, "requires.txt"))],
        build_requires,
        metadata.get_all("License-File"),
        text_of(folder, "top_level.txt").split(),
    )


def _egg_requires(text: str) -> Iterator[str]:
    extra, marker = "", ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if section := re.fullmatch(r"\[([^:]*):?(.*)\]", line):
            extra, marker = section.groups()
        elif not extra:
            yield f"{line}; {marker}" if marker else line


def _computed(tree: Path) -> ProjectMetadata:
    import build
    from build.env import DefaultIsolatedEnv

    try:
        with DefaultIsolatedEnv() as environment, scratch_folder() as output:
            builder = build.ProjectBuilder.from_isolated_env(environment, tree, runner=_quietly)
            environment.install(builder.build_system_requires)
            more = builder.get_requires_for_build("wheel")
            environment.install(more)
            folder = Path(builder.metadata_path(output))
            needs = sorted(builder.build_system_requires | more)
            return _core_metadata(folder / "METADATA", folder, needs)
    except (
        build.BuildException,
        build.BuildBackendException,
        build.FailedProcessError,
        subprocess.CalledProcessError,
    ) as error:
        raise _no_metadata(getattr(error, "exception", error)) from error


def _quietly(
    cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
) -> None:
    env = clean_environment() | dict(extra_environ or {})
    hook = run(cmd, cwd=Path(cwd or "."), env=env)
    if hook.status:
        raise subprocess.CalledProcessError(hook.status, cmd, hook.stdout, hook.stderr)


def _no_metadata(cause: object) -> IsaforgeError:
    output = getattr(cause, "stderr", None) or getattr(cause, "output", None)
    lines = (decode(output) if isinstance(output, bytes) else str(cause)).strip().splitlines()
    return IsaforgeError(
        "\n    ".join(["the project's build backend cannot give its metadata:", *lines[-6:]]),
        "make `pip wheel` work on the project, or write the spec by hand",
    )
