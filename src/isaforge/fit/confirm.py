"""Confirming a fit by importing what it installs, as each CPU."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from isaforge.artifacts.environments import installed_packages
from isaforge.artifacts.model import Tree
from isaforge.base.errors import IsaforgeError
from isaforge.base.process import run
from isaforge.base.progress import SILENT, Progress
from isaforge.base.scratch import scratch_folder
from isaforge.diagnose.attempts import attempt
from isaforge.fit.pypi.distribution import Distribution
from isaforge.fit.pypi.resolver import uv_command
from isaforge.fit.pypi.verdicts import wheel_paths
from isaforge.fit.results import Fit, Import, Part
from isaforge.fit.search.results import Candidate
from isaforge.wheels.interpreter import python_in

_MODULE = re.compile(r"site-packages/([A-Za-z]\w*)(?:/__init__\.py|\.py|\.[\w.-]*so)$")
_NOT_FOR_IMPORT = {"test", "tests", "docs", "examples", "benchmarks", "setup", "conftest"}


def confirmed(fit: Fit, progress: Progress = SILENT) -> Fit:
    """An environment is tried as it is. A file's lists are installed in scratch environments."""
    if fit.kind == "environment":
        return replace(fit, imports=tuple(_imports(fit.subject, fit, fit.parts, progress)))
    imports: list[Import] = []
    for parts in _environments(fit.parts):
        with scratch_folder() as scratch:
            for part in parts:
                _install(part, scratch / "env", progress)
            imports += _imports(scratch / "env", fit, parts, progress)
    return replace(fit, imports=tuple(imports))


def _environments(parts: Sequence[Part[Candidate]]) -> Iterator[list[Part[Candidate]]]:
    """A list of wheels that follows a conda list is installed on top of it."""
    for index, part in enumerate(parts):
        if part.ecosystem == "conda":
            yield [
                part,
                *(each for each in parts[index + 1 : index + 2] if each.ecosystem == "pypi"),
            ]
        elif not index or parts[index - 1].ecosystem == "pypi":
            yield [part]


def _install(part: Part[Candidate], prefix: Path, progress: Progress) -> None:
    if part.ecosystem == "conda":
        from isaforge.conda.channels.records import Record
        from isaforge.conda.solver import install

        install(
            [each for each in part.fitted.packages if isinstance(each, Record)], prefix, progress
        )
        return
    if (
        not prefix.exists()
        and run(uv_command("venv", "--no-project", "-p", _python(part), prefix)).status
    ):
        message = f"--run needs Python {part.python}, which is not on this machine"
        raise IsaforgeError(message, f"install it: uv python install {part.python}")
    wheels = [each for each in part.fitted.packages if isinstance(each, Distribution)]
    paths = wheel_paths([each for each in wheels if each.kind == "wheel"], progress)
    options = "--no-config", "--no-cache", "--no-deps", "--no-index", "--python", prefix
    if paths and (result := run(uv_command("pip", "install", *options, *paths))).status:
        raise IsaforgeError(f"cannot install the result, to try it: {result.last_words}")


def _python(part: Part[Candidate]) -> str:
    import sys

    is_ours = part.python == "{}.{}".format(*sys.version_info)
    return sys.executable if is_ours else shutil.which(f"python{part.python}") or part.python or ""


def _imports(
    prefix: Path, fit: Fit, parts: Sequence[Part[Candidate]], progress: Progress
) -> Iterator[Import]:
    """Each package that was asked for or holds an extension module, unless it is known to fail."""
    requested = {entry.name for part in parts for entry in part.entries}
    unfit = (each for part in parts for each in part.fitted.unfit)
    skipped = {name for each in unfit for chain in each.chains for name in chain} | fit.allow
    modules, programs = set(), set()
    for tree in (each for each in installed_packages(prefix) if isinstance(each, Tree)):
        name = tree.artifact.name
        is_native = any("site-packages/" in file and file.endswith(".so") for file in tree.files)
        if name and name not in skipped and (name in requested or is_native):
            modules |= {found[1] for found in map(_MODULE.search, tree.files) if found}
            programs |= {name} if name in requested and f"bin/{name}" in tree.files else set()
    modules = modules - _NOT_FOR_IMPORT if python_in(prefix) else set()
    for cpu in fit.machines.cpus:
        targets = {"modules": sorted(modules), "programs": sorted(programs - modules)}
        for each in attempt(prefix, cpu, progress=progress, **targets):  # type: ignore[arg-type]
            yield Import(each.target, cpu, each.runs, each.message)
