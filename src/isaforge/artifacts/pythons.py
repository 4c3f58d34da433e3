"""Which Python a list of requirements is installed with, where the user does not say."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from packaging.specifiers import SpecifierSet

from isaforge.base.errors import IsaforgeError

_MINORS = range(8, 30)


def python_for(folder: Path, requires_python: str, given: str | None) -> str:
    """The first of these that the project allows, or else the allowed one nearest to our own:

    the active environment's, that of a `.python-version` or `.venv` beside the file, and our own.
    """
    allowed = SpecifierSet(requires_python)

    def is_allowed(version: str) -> bool:
        is_minor = version.count(".") == 1
        return any(
            map(allowed.contains, [f"{version}.0", f"{version}.99"] if is_minor else [version])
        )

    if given and not is_allowed(given.removesuffix("t")):
        message = f"the project requires Python {requires_python}, which {given} is not"
        raise IsaforgeError(message, "give another --python, or none")
    own = int(platform.python_version_tuple()[1])
    nearest = (f"3.{minor}" for minor in sorted(_MINORS, key=lambda minor: abs(minor - own)))
    found = given or next(filter(is_allowed, [*_nearby(folder), *nearest]), None)
    if not found:
        raise IsaforgeError(f"no Python is {requires_python}", "mend requires-python")
    return found


def _nearby(folder: Path) -> Iterator[str]:
    active = [Path(prefix, "pyvenv.cfg")] if (prefix := os.environ.get("VIRTUAL_ENV")) else []
    if not active and (conda := os.environ.get("CONDA_PREFIX")):
        yield from (each.name.split("-")[1] for each in Path(conda).glob("conda-meta/python-3.*"))
    for path in [*active, folder / ".python-version", folder / ".venv" / "pyvenv.cfg"]:
        with suppress(OSError):
            pattern = r"^(?:version\w* *= *|cpython[-@])?(3\.\d+(?:\.\d+)?)"
            yield from re.findall(pattern, path.read_text("utf-8-sig", "replace"), re.MULTILINE)[:1]
    yield platform.python_version()
