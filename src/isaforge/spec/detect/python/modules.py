"""Which module a project installs, and whether it builds for the stable ABI.

Both are told only where the project's files leave no doubt: a wrong guess would fail a good build.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from isaforge.spec.detect.project import first_match, table, text_of, toml_of
from isaforge.spec.detect.python.metadata import ProjectMetadata
from isaforge.spec.pythons import minor_version

_ROOTS = ("src", "lib", "python")
_NOT_INSTALLED = re.compile(r"tests?|testing|docs?|examples?|bench(marks?)?|scripts|tools")


def imports_of(tree: Path, pyproject: dict[str, Any], metadata: ProjectMetadata) -> tuple[str, ...]:
    if module := table(pyproject, "tool.maturin").get("module-name"):
        return (module,)
    own = canonicalize_name(metadata.name).replace("-", "_")
    names = [own, own.replace("_", ""), re.sub(r"^py(thon)?_?|_?py(thon)?$", "", own)]
    listed = [name for name in metadata.top_level if name.isidentifier()]
    nested = [name for root in _ROOTS for name in _packages(tree / root)]
    for name in names:
        if found := [
            each for each in listed or [*nested, *_packages(tree)] if each.lower() == name
        ]:
            return (found[0],)
    likely = [each for each in listed or nested if not _NOT_INSTALLED.fullmatch(each)]
    likely = [each for each in likely if not each.startswith("_")] or likely
    if len(likely) == 1:
        return (likely[0],)
    return next(
        ((name,) for name in names if name and not listed and _is_extension(tree, name)), ()
    )


def abi3_floor(
    tree: Path, pyproject: dict[str, Any], env: Mapping[str, str], python: str
) -> str | None:
    """The oldest Python known to give a build for the stable ABI, if `python` gives one."""
    is_asked = any(re.search("LIMITED_API|ABI3", name) and env[name] == "1" for name in env)
    if is_asked or table(pyproject, "tool.meson-python").get("limited-api") is True:
        return python
    maturin = table(pyproject, "tool.maturin")
    pyo3 = table(toml_of(tree, maturin.get("manifest-path", "Cargo.toml")), "dependencies.pyo3")
    declared = [
        table(pyproject, "tool.scikit-build.wheel").get("py-api"),
        table(pyproject, "tool.distutils.bdist_wheel").get("py-limited-api"),
        first_match(r"^py.limited.api\s*=\s*(cp\d+)", text_of(tree, "setup.cfg")),
        *maturin.get("features", ()),
        *pyo3.get("features", ()),
    ]
    floors = (re.match(r"(?:cp3|(?:pyo3/)?abi3-py3)(\d+)", str(each)) for each in declared)
    minors = [int(floor[1]) for floor in floors if floor]
    return f"3.{min(minors)}" if minors and min(minors) <= minor_version(python) else None


def _packages(folder: Path) -> list[str]:
    names = (path.parent.name for path in sorted(folder.glob("*/__init__.py")))
    return [name for name in names if name.isidentifier()]


def _is_extension(tree: Path, name: str) -> bool:
    if cargo := toml_of(tree, "Cargo.toml"):
        crate = table(cargo, "lib").get("name") or table(cargo, "package").get("name", "")
        return "pyo3" in table(cargo, "dependencies") and crate.replace("-", "_") == name
    build_files = "".join(text_of(tree, f) for f in ("setup.py", "CMakeLists.txt", "meson.build"))
    defined = rf"""(_add_module|_add_library|extension_module|Extension)\(\s*["']?{name}["'\s]"""
    return bool(re.search(defined, build_files))
