"""Rendering a feedstock with the real builder, with and without an edit that is not yet written."""

from __future__ import annotations

import functools
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from isaforge.base.errors import InvalidInputError, Problem
from isaforge.conda.feedstock.builds import Rendered, Rendering
from isaforge.conda.feedstock.compare import Expectation, differences
from isaforge.conda.feedstock.feedstock import Feedstock
from isaforge.conda.feedstock.jobs import Job
from isaforge.conda.feedstock.platforms import ARM, LINUX, X86_PLATFORMS
from isaforge.conda.feedstock.render_conda_build import conda_build_python, render_with_conda_build
from isaforge.conda.feedstock.results import Change, Edit, Kind, Verification

# Jobs that differ only in these keys render alike.
_INTERPRETER_KEYS = ("python", "python_impl", "numpy", "is_python_min", "is_abi3", "r_base")
_NOT_RECIPE = shutil.ignore_patterns(".git", ".pixi", "build_artifacts", "output")
_BY_HAND = "make the edit by hand; `--no-verify --diff` prints it as a start"
# The keys that most recipes expect of conda-forge's pinning.
_LEAST_PINNING = """\
c_stdlib:
  - sysroot  # [linux]
  - macosx_deployment_target  # [osx]
  - vs  # [win]
c_stdlib_version:  # [unix]
  - "2.17"  # [linux]
  - "11.0"  # [osx]
cuda_compiler_version:
  - None
python:
  - "3.12"
python_min:
  - "3.12"
"""


def verify(feedstock: Feedstock, edit: Edit, pinning: Path | None) -> Verification:
    """Raises InvalidInputError if the edit does not render as it should."""
    renderer: Callable[[Rendering], Rendered]
    if not feedstock.recipe.has_selectors:
        from isaforge.conda.feedstock.render_rattler import render_with_rattler

        name, renderer = "rattler-build", render_with_rattler
    elif not (python := conda_build_python()):
        return Verification("conda-build", skipped="conda-build is not installed, or not on PATH")
    elif re.search(r"\{[{%][^}]*__(class|globals|builtins|init|mro)__", feedstock.recipe.text):
        reason = "the recipe's Jinja reaches into Python, and conda-build has no sandbox"
        return Verification("conda-build", skipped=reason)
    else:
        name, renderer = "conda-build", functools.partial(render_with_conda_build, python)
    jobs = _sample(feedstock)
    with tempfile.TemporaryDirectory(prefix="isaforge-") as scratch, ThreadPoolExecutor() as pool:
        if pinning is None:
            pinning = Path(scratch, "conda_build_config.yaml")
            pinning.write_text(_LEAST_PINNING)
        asked = Rendering(edit.recipe, feedstock.config.path, edit.key, jobs, pinning.resolve())
        copies = [
            _copy(asked, Path(scratch, "before"), ()),
            _copy(asked, Path(scratch, "after"), edit.changes),
        ]
        before, after = pool.map(renderer, copies)
    return _judge(Verification(name), edit, jobs, before, after)


def _judge(
    verification: Verification, edit: Edit, jobs: Sequence[Job], before: Rendered, after: Rendered
) -> Verification:
    for job in jobs:
        old, new = before[job.name], after[job.name]
        if isinstance(old, str):
            reason = f"it cannot render {job.name} even before the edit: {_one_line(old)}"
            verification = replace(verification, skipped=verification.skipped or reason)
            continue
        if isinstance(new, str):
            faults = [f"the recipe no longer renders: {_one_line(new)}"]
        else:
            faults = list(dict.fromkeys(differences(old, new, _expectation(edit, job.platform))))
        if faults:
            said = f"with the edit, {verification.renderer} finds that in {job.name}"
            message = f"{said} {'; '.join(faults[:3])}"
            raise InvalidInputError([Problem(str(edit.recipe), None, message, _BY_HAND)])
        verification = replace(verification, jobs=(*verification.jobs, job.name))
    return verification


def _expectation(edit: Edit, platform: str) -> Expectation:
    mends_numbers = any(finding.kind is Kind.NUMBERS for finding in edit.mended)
    had_levels = bool(edit.levels_before)
    return Expectation(
        old_levels=edit.levels_before.get(platform, (1,)),
        levels=edit.levels.get(platform, (1,)),
        renumbers=bool(edit.raised_by)
        or (platform in edit.levels_before and (mends_numbers or bool(edit.step))),
        rehashes=had_levels,
    )


def _sample(feedstock: Feedstock) -> tuple[Job, ...]:
    """Each kind of linux-64 job, a job of each other x86-64 platform, and one that is not x86."""
    key = feedstock.recipe.key
    jobs = feedstock.jobs or [Job(name, name, {}) for name in feedstock.built_platforms()]
    kinds: dict[object, Job] = {}
    for job in jobs:
        variant = [(k, v) for k, v in job.variant.items() if k not in (key, *_INTERPRETER_KEYS)]
        kind = job.platform if job.platform in X86_PLATFORMS else ARM
        kinds.setdefault(tuple(variant) if job.platform == LINUX else kind, job)
    kinds.setdefault(ARM, replace(jobs[0], name=ARM, platform=ARM))
    return tuple(kinds.values())


def _copy(rendering: Rendering, folder: Path, changes: Sequence[Change]) -> Rendering:
    source = rendering.recipe.parent
    shutil.copytree(source, folder, ignore=_NOT_RECIPE, ignore_dangling_symlinks=True)
    for change in changes:
        path = folder / change.path.relative_to(source)
        path.unlink(missing_ok=True)
        if change.after is not None:
            path.write_bytes(change.after)
    recipe, config = folder / rendering.recipe.name, folder / rendering.config.name
    return replace(rendering, recipe=recipe, config=config)


def _one_line(message: str) -> str:
    return " ".join(message.split())[:300]
