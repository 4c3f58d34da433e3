"""A project's pip requirements as a spec's, which keep their environment markers."""

from __future__ import annotations

import re
from collections.abc import Iterable

from packaging.requirements import InvalidRequirement, Requirement

from isaforge.base.errors import IsaforgeError
from isaforge.conda.from_wheels.requirements import MappedRequirements, map_requirements
from isaforge.spec.markers import holds, parse_marker, with_marker
from isaforge.spec.model import RUNNING_PYTHON
from isaforge.spec.pythons import minor_version

_OLDEST, _NEWEST = "3.8", "3.40"
_PLATFORM = re.compile(r"sys_platform|platform_system|os_name|platform_machine")


def conda_requirements(requirements: Iterable[str], python_min: str | None) -> MappedRequirements:
    """Those of extras are left out, and so are those that no supported Python needs."""
    specs: list[str] = []
    unmapped: list[str] = []
    for text in requirements:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            unmapped.append(f"{text}: not a valid requirement")
            continue
        marker, requirement.marker = str(requirement.marker or ""), None
        if re.search(r"\bextra ==", marker) and not holds(marker, RUNNING_PYTHON):
            continue
        try:
            condition = _condition(marker, python_min)
        except IsaforgeError as error:
            unmapped.append(f"{text}: {error.message}, so it is judged for this machine")
            condition = "" if holds(marker, RUNNING_PYTHON) else None
        if condition is not None:
            mapped = map_requirements([str(requirement)], RUNNING_PYTHON)
            specs += [with_marker(spec, condition) for spec in mapped.specs]
            unmapped += mapped.unmapped
    return MappedRequirements(tuple(dict.fromkeys(specs)), tuple(dict.fromkeys(unmapped)))


def _condition(marker: str, python_min: str | None) -> str | None:
    """Empty if the marker always holds, and None if it never does."""
    if not marker or _PLATFORM.search(parse_marker(marker)):
        return marker
    minors = range(minor_version(python_min or _OLDEST), minor_version(_NEWEST))
    answers = {holds(marker, f"3.{minor}") for minor in minors}
    return marker if len(answers) > 1 else "" if True in answers else None
