"""A project's own builds for old CPUs, as its metadata names them. The audit has the last word."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from isaforge.artifacts.metadata import Metadata

_FOR_OLD_CPUS = r"(?:compat|lts[-_]?cpu|no[-_]?avx\d*|legacy[-_]?cpu|baseline|sse\d\w*)"
_SIBLINGS = {"polars": ("polars-lts-cpu",)}
"""Those that the metadata of some releases does not mention."""


def extras_for_old_cpus(metadata: Metadata) -> Iterator[str]:
    """The extras that bring a package of the same project, named as a build for old CPUs is."""
    project = canonicalize_name(metadata.get("Name") or "")
    for requirement in metadata.get_all("Requires-Dist"):
        match = re.match(r"""([\w.-]+).*\bextra\s*==\s*["']([\w.-]+)["']""", requirement)
        if match and canonicalize_name(match[1]).startswith(f"{project}-"):
            words = f"{match[1][len(project) :]} {match[2]}"
            if re.search(_FOR_OLD_CPUS, words, re.IGNORECASE):
                yield match[2]


def siblings(project: str, metadata: Metadata) -> list[str]:
    """The packages that stand in for this one. A name is never guessed: a stranger could own it."""
    spelled = "[-_.]".join(map(re.escape, project.split("-")))
    pattern = rf"(?:install|add)\s+(?:-\S+\s+)*({spelled}[-_]{_FOR_OLD_CPUS})(?![\w-])"
    mentioned = re.findall(pattern, metadata.description, re.IGNORECASE)
    return list(dict.fromkeys([*map(canonicalize_name, mentioned), *_SIBLINGS.get(project, ())]))


def stands_in_for(project: str) -> str | None:
    """The project that a package's name says it is a build of."""
    match = re.fullmatch(rf"(.+)-{_FOR_OLD_CPUS}", project)
    return match[1] if match else None


def looks_up(wheel: Path, project: str) -> bool:
    """Whether importing a wheel's package asks for a project's version, with no `try` around it.

    A sibling that was only renamed does so, and then cannot be imported on any CPU.
    """
    from isaforge.artifacts.wheel import open_wheel

    spelled = project.replace("-", "[-_.]")
    call = rf"""^\w[^\n#]*\b(?:version|get_distribution)\(\s*["']{spelled}["']\s*\)""".encode()
    with open_wheel(wheel) as opened:
        names = (n for n in opened.archive.namelist() if re.fullmatch(r"\w+/__init__\.py", n))
        return any(re.search(call, opened.archive.read(name), re.MULTILINE) for name in names)
