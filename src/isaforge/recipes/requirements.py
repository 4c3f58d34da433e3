"""A recipe's requirements: the spec's own, and those that its build system and languages imply."""

from __future__ import annotations

import re
from collections.abc import Callable

from isaforge.base.text import read_text
from isaforge.recipes.formats import Entry, RecipeFormat
from isaforge.spec.model import RemoteSource, Spec

LICENSE_BUNDLER = "cargo-bundle-licenses"

_USES_CRATES = re.compile(r"workspace|dependencies(?!\]\s*(\[|\Z))")
_TOOLS = {
    "cmake": ("cmake", "ninja", "pkg-config"),
    "meson": ("meson", "ninja", "pkg-config"),
    "autotools": ("make", "autoconf", "automake", "libtool", "pkg-config"),
    "make": ("make", "pkg-config"),
    "script": ("make",),
    "bazel": ("bazel",),
}


def compilers(spec: Spec) -> list[str]:
    """The spec's compilers, as `compiler()` names them in a recipe."""
    languages = spec.build.languages
    go = "go-cgo" if "c" in languages else "go-nocgo"
    names = [go if language == "go" else language for language in languages]
    if "rust" in languages and "c" not in languages:
        names.insert(0, "c")
    return names + ["cuda"] * bool(spec.cuda)


def may_use_crates(spec: Spec) -> bool:
    """Whether others' Rust code may be linked in, whose licences must then be shipped."""
    if "rust" not in spec.build.languages:
        return False
    if isinstance(spec.source, RemoteSource):
        return True
    manifest = spec.source / (spec.build.directory or "") / "Cargo.toml"
    return not manifest.is_file() or bool(_USES_CRATES.search(read_text(manifest)))


def build(spec: Spec, form: RecipeFormat) -> list[Entry]:
    calls = [*(f"compiler('{name}')" for name in compilers(spec)), "stdlib('c')"]
    tools = [*_TOOLS.get(spec.build.system, ()), *spec.requirements.build]
    return [Entry(form.jinja(call)) for call in calls] + form.requirements(tools)


def host(spec: Spec, form: RecipeFormat, abi3: str | None) -> list[Entry]:
    """`abi3` is the condition under which a build is for the stable ABI, if one is."""
    implied = ["python"] * bool(spec.pythons) + ["pip"] * spec.makes_wheels
    stable = [] if abi3 is None else [Entry("python-abi3", abi3)]
    return form.requirements([*implied, *spec.requirements.host]) + stable


def run(spec: Spec, form: RecipeFormat) -> list[Entry]:
    return form.requirements([*["python"] * bool(spec.pythons), *spec.requirements.run])


def test(spec: Spec, form: RecipeFormat, at_level: Callable[[int], str]) -> list[Entry]:
    return form.requirements(spec.test.needs.conda) + [
        entry
        for level, needs in spec.test.level_needs.items()
        if level in spec.levels
        for entry in form.requirements(needs.conda, at_level(level))
    ]
