"""Rendering a feedstock with the real builder, with and without an edit that is not yet written."""

from __future__ import annotations

import functools
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from isaforge.base.errors import InvalidInputError, Problem
from isaforge.base.pool import WorkerPool
from isaforge.base.scratch import scratch_folder
from isaforge.feedstock.parse.feedstock import Feedstock
from isaforge.feedstock.parse.jobs import CiJob
from isaforge.feedstock.parse.outputs import OutputKind
from isaforge.feedstock.parse.platforms import ARM, LINUX, X86_PLATFORMS
from isaforge.feedstock.results import Change, Edit, Kind, Verification
from isaforge.feedstock.verify.builds import RENDER_SECONDS, Rendered, RenderedBuild, Rendering
from isaforge.feedstock.verify.compare import Expectation, collisions, differences
from isaforge.feedstock.verify.render_conda_build import conda_build_python, render_with_conda_build
from isaforge.feedstock.verify.render_rattler import render_with_rattler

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
is_abi3:
  - true
is_python_min:
  - true
python_min:
  - "3.12"
"""


def verify(
    feedstock: Feedstock, edit: Edit, pinning: Path | None, seconds: float = RENDER_SECONDS
) -> Verification:
    """Raises InvalidInputError if the edit does not render as it should."""
    renderer: Callable[[Rendering], Rendered]
    if not feedstock.recipe.has_selectors:
        name, renderer = "rattler-build", render_with_rattler
    elif not (python := conda_build_python()):
        return Verification("conda-build", skipped="conda-build is not installed, or not on PATH")
    elif re.search(r"\{[{%][^}]*__(class|globals|builtins|init|mro)__", feedstock.recipe.text):
        reason = "the recipe's Jinja reaches into Python, and conda-build has no sandbox"
        return Verification("conda-build", skipped=reason)
    else:
        name, renderer = "conda-build", functools.partial(render_with_conda_build, python)
    jobs = _sample(feedstock)
    with scratch_folder() as scratch, WorkerPool(2) as pool:
        if pinning is None:
            pinning = Path(scratch, "conda_build_config.yaml")
            pinning.write_text(_LEAST_PINNING)
        asked = Rendering(
            edit.recipe, feedstock.config.path, edit.key, jobs, pinning.resolve(), seconds
        )
        copies = [
            _copy(asked, Path(scratch, "before"), ()),
            _copy(asked, Path(scratch, "after"), edit.changes),
        ]
        try:
            before, after = pool.map(renderer, copies)
        except TimeoutError:
            return Verification(name, skipped=f"it had not finished after {seconds:g} seconds")
    return _judge(name, edit, jobs, before, after)


def _judge(
    renderer: str, edit: Edit, jobs: Sequence[CiJob], before: Rendered, after: Rendered
) -> Verification:
    def refuse_any(faults: Iterable[str], where: str) -> None:
        if found := list(dict.fromkeys(faults)):
            message = f"with the edit, {renderer} finds that in {where} {'; '.join(found[:3])}"
            raise InvalidInputError([Problem(str(edit.recipe), None, message, _BY_HAND)])

    checked, skipped = [], []
    by_platform: dict[str, tuple[list[RenderedBuild], list[RenderedBuild]]] = defaultdict(
        lambda: ([], [])
    )
    for job in jobs:
        old, new = before[job.name], after[job.name]
        if isinstance(old, str):
            skipped.append(f"it cannot render {job.name} even before the edit: {_one_line(old)}")
        elif not old and job.platform in edit.levels:
            skipped.append(f"with the pins at hand, {job.name} builds nothing")
        elif isinstance(new, str):
            refuse_any([f"the recipe no longer renders: {_one_line(new)}"], job.name)
        else:
            refuse_any(differences(old, new, _expectation(edit, job.platform)), job.name)
            checked.append(job.name)
            by_platform[job.platform][0].extend(old)
            by_platform[job.platform][1].extend(new)
    for platform, builds in by_platform.items():
        refuse_any(collisions(*builds), platform)
    return Verification(renderer, tuple(checked), next(iter(skipped), None))


def _expectation(edit: Edit, platform: str) -> Expectation:
    def named(role: OutputKind) -> frozenset[str]:
        # Where there were levels, the recipe's own conditions decide what is built at which.
        labels = [] if edit.levels_before else [k for k, own in edit.outputs.items() if own == role]
        return frozenset(name for label in labels for name in label.split(", "))

    mends_numbers = edit.step or any(finding.kind is Kind.NUMBERS for finding in edit.mended)
    return Expectation(
        old_levels=edit.levels_before.get(platform, (1,)),
        levels=edit.levels.get(platform, (1,)),
        renumbers=bool(edit.raised_by or (mends_numbers and platform in edit.levels_before)),
        rehashes=bool(edit.levels_before),
        levelled=named(OutputKind.FOLLOWS) | named(OutputKind.COMPILED),
        stay=named(OutputKind.UNCHANGED) | named(OutputKind.HELD),
    )


def _sample(feedstock: Feedstock) -> tuple[CiJob, ...]:
    """Each kind of linux-64 job, a job of each other x86-64 platform, and one that is not x86."""
    key = feedstock.recipe.key
    jobs = feedstock.jobs or [CiJob(name, name, {}) for name in feedstock.built_platforms()]
    kinds: dict[object, CiJob] = {}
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
