"""Holding a project's requirements against the channels, whose names are not always PyPI's."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from functools import cache

from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import Progress
from isaforge.conda.channels.opening import open_channels
from isaforge.conda.solver import Solver, System
from isaforge.spec.detect.project import Project
from isaforge.spec.markers import holds, name_of, split_marker
from isaforge.spec.model import RUNNING_PYTHON, Requirements, SpecTests

_USUAL = re.compile(
    r"cffi|cmake|cython|make|maturin|meson(-python)?|ninja|numpy|packaging|pkg-config|pybind11"
    r"|pytest|scikit-build-core|setuptools(-scm)?|wheel"
)
"""A project that needs only these is spared the download of an index."""


def with_available(project: Project, channels: Sequence[str], progress: Progress) -> Project:
    """Names are spelled as the channels spell them, and those that they lack are warned of."""

    @cache
    def solver() -> Solver:
        opened = open_channels(channels, override=True, progress=progress)
        return Solver(opened, System("linux-64"))

    def has(name: str) -> bool:
        return bool(_USUAL.fullmatch(name)) or solver().has(name)

    try:
        return _checked(project, has, channels)
    except IsaforgeError as error:
        warning = f"the requirements' names are not checked: {error.message}"
        return replace(project, warnings=(*project.warnings, warning))


def _checked(project: Project, has: Callable[[str], bool], channels: Sequence[str]) -> Project:
    lacks = f"{', '.join(channels)} has no"
    warnings = [*project.warnings]
    sections = []
    for section in astuple(project.requirements):
        found = {each: _spelled(each, has) for each in section}
        sections.append(tuple(found[each] or each for each in section))
        warnings += [
            f"{lacks} {name_of(each)}: correct its name in requirements, or add its channel"
            for each in section
            if not found[each]
        ]
    test = project.test
    found = {each: _spelled(each, has) for each in test.needs.conda}
    missing = [name_of(each) for each in found if not found[each]]
    # Tests seldom fail for want of a plugin, but do for want of a module that they import.
    if vital := [name for name in missing if not name.startswith("pytest-")]:
        warnings.append(f"{lacks} {vital[0]}, so the project's own tests are not in the spec")
        test = SpecTests(test.imports)
    else:
        warnings += [f"{lacks} {name}, so it is not in test.conda" for name in missing]
        test = replace(test, needs=replace(test.needs, conda=tuple(filter(None, found.values()))))
    requirements = Requirements(*sections)
    return replace(
        project, requirements=requirements, test=test, warnings=(*dict.fromkeys(warnings),)
    )


def _spelled(requirement: str, has: Callable[[str], bool]) -> str | None:
    """One for another platform or Python is taken on trust."""
    if not holds(split_marker(requirement)[1], RUNNING_PYTHON):
        return requirement
    name = name_of(requirement)
    spellings = (name, name.replace("-", "_"), name.replace("-", "."), name.replace(".", "-"))
    return next((each + requirement[len(name) :] for each in spellings if has(each)), None)
