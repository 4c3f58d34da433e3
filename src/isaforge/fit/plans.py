"""From the path that a user names to a plan that fits it. Making a plan changes nothing."""

from __future__ import annotations

import re
import sys
import sysconfig
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from isaforge.artifacts.lock_names import is_lock_name, manifest_of
from isaforge.audit.advice import command_line, fit_command
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import SILENT, Progress
from isaforge.fit.results import Fit, Part
from isaforge.fit.search.results import Candidate
from isaforge.fit.target import Machines

_MANIFESTS = (
    "pixi.toml",
    "environment.yml",
    "environment.yaml",
    "pyproject.toml",
    "requirements.txt",
)


@dataclass(frozen=True)
class FitPlan:
    fit: Fit
    carry_out: Callable[[Path | None], Fit]
    """Writes a file to the path given, or else in place, or repairs an environment."""


def plan_fit(
    path: Path | None,
    machines: Machines,
    *,
    allow: Collection[str] = (),
    progress: Progress = SILENT,
) -> FitPlan:
    """`path` is a list of packages, a package or an environment. None is the active one."""
    # conda keeps the underscores and dots of a name, which PyPI takes for hyphens.
    names = frozenset(
        spelling
        for name in allow
        for spelling in (name.lower(), re.sub(r"[-_.]+", "-", name.lower()))
    )
    if path is None or path.is_dir():
        from isaforge.artifacts.environments import active_environment, is_environment

        if path is None or is_environment(path):
            return _plan_environment(path or active_environment(), machines, names, progress)
        path = _manifest_in(path)
    if path.name.endswith((".whl", ".conda", ".tar.bz2")):
        return _plan_package(path, machines, names, progress)
    return _plan_file(path, machines, names, progress)


def _plan_file(
    path: Path, machines: Machines, allow: frozenset[str], progress: Progress
) -> FitPlan:
    from isaforge.fit.files.fitting import fit_file

    named, path = path, _unlocked(path)
    fitted = fit_file(path, machines, allow, progress)
    due = fitted.content(path) != fitted.file.source.content
    parts = tuple(fitted.parts.values())
    fit = Fit(path, "file", machines, parts, due, dropped=fitted.dropped(), allow=allow)
    if named != path:
        # The lock may be out of date even where its source needs no change.
        fit = replace(fit, install=command_line(fitted.file.installing(path)))

    def write(destination: Path | None) -> Fit:
        fitted.write(destination := destination or path)
        install = command_line(fitted.file.installing(destination))
        return replace(fit, applied_to=destination, install=install)

    return FitPlan(fit, write)


def _plan_environment(
    prefix: Path, machines: Machines, allow: frozenset[str], progress: Progress
) -> FitPlan:
    from isaforge.fit.venv.repair import plan_repair
    from isaforge.wheels.interpreter import find_interpreter, python_in

    if machines.python:
        raise IsaforgeError(f"{prefix} has a Python of its own", "leave --python out")
    parts: list[Part[Candidate]] = []
    repairs = []
    if (prefix / "conda-meta").is_dir():
        from isaforge.fit.conda.repair import plan_repair as plan_conda_repair
        from isaforge.fit.files.conda_lists import sources_of

        repairs.append(conda := plan_conda_repair(prefix, machines, allow=allow, progress=progress))
        sources = sources_of(conda.fitted)
        parts.append(Part("conda", conda.fitted, sources=sources, installed=conda.installed))
    is_own_site = prefix == Path(sysconfig.get_path("platlib"))
    python = Path(sys.executable) if is_own_site else python_in(prefix)
    from_pip = _installed_by_pip(prefix) if repairs else None
    if python and from_pip != set():
        then = repairs[0].apply if repairs and repairs[0].steps else lambda: None
        part, repair = plan_repair(
            find_interpreter(str(python)), machines, allow, progress, only=from_pip, then=then
        )
        parts.append(replace(part, label="pip" if repairs else ""))
        repairs.insert(0, repair)
    elif not repairs:
        remedy = "name the environment's own folder, or fit the file that it was installed from"
        raise IsaforgeError(f"{prefix} has no Python to install with", remedy)
    steps = tuple(step for each in repairs for step in each.steps)
    fit = Fit(prefix, "environment", machines, tuple(parts), bool(steps), steps, allow=allow)

    def repair_it(_: Path | None) -> Fit:
        if steps:
            repairs[0].apply()
        # uv would bring the locked versions back with its next sync.
        project = manifest_of(lock) if (lock := prefix.parent / "uv.lock").exists() else None
        lasting = fit_command(project, machines.cpus, apply=True) if project and steps else None
        return replace(fit, applied_to=prefix, install=lasting)

    return FitPlan(fit, repair_it)


def _installed_by_pip(prefix: Path) -> set[str]:
    from isaforge.artifacts.environments import installed_packages
    from isaforge.artifacts.model import Tree

    artifacts = (each.artifact for each in installed_packages(prefix) if isinstance(each, Tree))
    return {each.name for each in artifacts if each.name and each.kind == "wheel"}


def _plan_package(
    path: Path, machines: Machines, allow: frozenset[str], progress: Progress
) -> FitPlan:
    from isaforge.fit.one_package import fit_package

    part, install = fit_package(path, machines, allow, progress)
    fit = Fit(path, "package", machines, (part,), False, allow=allow, install=command_line(install))
    return FitPlan(fit, lambda _: fit)


def _manifest_in(folder: Path) -> Path:
    found = [folder / name for name in _MANIFESTS if (folder / name).is_file()]
    if len(found) == 1:
        return found[0]
    if found:
        raise IsaforgeError(f"{folder} holds {', '.join(each.name for each in found)}", "name one")
    remedy = f"name an environment, or a file such as {', '.join(_MANIFESTS)}"
    raise IsaforgeError(f"{folder} is neither an environment nor a project", remedy)


def _unlocked(path: Path) -> Path:
    """A lock file is never edited, so the file that it was made from is fitted in its place."""
    if not is_lock_name(path.name) or not path.exists():
        return path
    if manifest := manifest_of(path):
        return manifest
    remedy = "fit the file that it was made from, or install it and fit the environment"
    raise IsaforgeError(f"{path} is a lock file, which fixes every version", remedy)
