"""Conda requirements that hold only somewhere: `tomli >=1.1; python_version < "3.11"`.

What follows the semicolon is an environment marker, as pip reads it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from packaging.markers import InvalidMarker, Marker

from isaforge.base.errors import IsaforgeError
from isaforge.spec.pythons import python_version

_LINUX = {
    "sys_platform": "linux",
    "platform_system": "Linux",
    "os_name": "posix",
    "platform_machine": "x86_64",
    "implementation_name": "cpython",
    "platform_python_implementation": "CPython",
}
VARIABLES = ("python_version", "python_full_version", *_LINUX)
"""Those that a recipe can select on."""


def split_marker(requirement: str) -> tuple[str, str]:
    """The conda requirement, and its marker or nothing."""
    conda, _, marker = requirement.partition(";")
    return conda.strip(), marker.strip()


def with_marker(conda: str, marker: str) -> str:
    return f"{conda}; {marker}" if marker else conda


def name_of(requirement: str) -> str:
    """The package that a conda or a pip requirement asks for."""
    return re.split(r"[\s;<>=!~\[@(]", requirement.strip(), maxsplit=1)[0].lower()


def parse_marker(text: str) -> str:
    """The marker in its standard spelling. Raises unless a recipe can select on it."""
    try:
        marker = str(Marker(text))
    except InvalidMarker as error:
        remedy = 'write it as for pip, as in `tomli; python_version < "3.11"`'
        raise IsaforgeError(f"{text!r} is not an environment marker", remedy) from error
    words = re.findall(r"\w+", re.sub(r""""[^"]*"|'[^']*'""", "", marker))
    if others := [word for word in words if word not in (*VARIABLES, "and", "or", "not", "in")]:
        remedy = f"use one of {', '.join(VARIABLES)}"
        raise IsaforgeError(f"a conda recipe cannot select on {others[0]}", remedy)
    try:
        holds(marker, "3.0")
    except (ValueError, LookupError) as error:
        remedy = "compare a variable with a value in quotes"
        raise IsaforgeError(f"the marker {text!r} cannot be evaluated", remedy) from error
    return marker


def holds(marker: str, python: str) -> bool:
    """Whether a marker is true on x86-64 Linux, with a late release of this Python."""
    version = python_version(python)
    environment = {"python_version": version, "python_full_version": f"{version}.99", "extra": ""}
    return not marker or Marker(marker).evaluate(_LINUX | environment)


def applying(requirements: Iterable[str], python: str) -> tuple[str, ...]:
    """Those that hold on x86-64 Linux with this Python, without their markers."""
    split = map(split_marker, requirements)
    return tuple(conda for conda, marker in split if holds(marker, python))
