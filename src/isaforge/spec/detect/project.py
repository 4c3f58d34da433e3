"""What is known of a project, and what its files show whatever its build system."""

from __future__ import annotations

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from isaforge.base.errors import IsaforgeError
from isaforge.base.text import read_text
from isaforge.spec.model import LANGUAGES, About, BuildSettings, Requirements, SpecTests
from isaforge.spec.source import source_files

_SUFFIXES = {
    "cxx": {".cc", ".cpp", ".cxx", ".c++"},
    "fortran": {".f", ".for", ".f77", ".f90", ".f95", ".f03", ".f08"},
}
_MANIFESTS = {"rust": "Cargo.toml", "go": "go.mod"}
_ASIDE = re.compile(r"(tests?|docs?|examples?|bench(marks?)?|contrib|third.?party|vendor)/")


@dataclass(frozen=True)
class Project:
    """`name` and `version` are as the project spells them, or empty where it does not say."""

    build: BuildSettings
    name: str = ""
    version: str = ""
    about: About = field(default_factory=About)
    requirements: Requirements = field(default_factory=Requirements)
    test: SpecTests = field(default_factory=SpecTests)
    warnings: tuple[str, ...] = ()
    pythons: tuple[str, ...] = ()
    """Those to build for, where a spec's default would not do."""
    python_min: str | None = None


def languages_in(tree: Path, *always: str) -> tuple[str, ...]:
    """C is always among them, for its linker."""
    found = {"c", *always}
    for path in source_files(tree):
        own = {name for name, suffixes in _SUFFIXES.items() if path.suffix.lower() in suffixes}
        own |= {name for name, manifest in _MANIFESTS.items() if path.name == manifest}
        # Tests in C++ are often built with the rest; bindings for other languages seldom are.
        found |= own & {"cxx"} if _ASIDE.search(path.relative_to(tree).as_posix()) else own
    return tuple(language for language in LANGUAGES if language in found)


def text_of(tree: Path, *names: str) -> str:
    """The text of the first of these files that exists."""
    return next((read_text(tree / name) for name in names if (tree / name).is_file()), "")


def toml_of(tree: Path, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text_of(tree, name))
    except tomllib.TOMLDecodeError as error:
        raise IsaforgeError(f"{name} is not valid TOML: {error}", "correct it") from error


def table(document: dict[str, Any], dotted: str) -> dict[str, Any]:
    """A table of a TOML document, or an empty one."""
    for key in dotted.split("."):
        inner = document.get(key)
        document = inner if isinstance(inner, dict) else {}
    return document


def first_match(pattern: str, text: str) -> str:
    match = re.search(pattern, text, re.IGNORECASE | re.MULTILINE | re.DOTALL)
    return match[1].strip() if match else ""
