"""A Python project, whichever backend builds it."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from isaforge.base.progress import Progress
from isaforge.conda.from_wheels.requirements import conda_name, map_requirements
from isaforge.spec.detect.libraries import libraries_of
from isaforge.spec.detect.project import Project, languages_in, text_of, toml_of
from isaforge.spec.detect.python_metadata import ProjectMetadata, read_metadata
from isaforge.spec.markers import name_of
from isaforge.spec.model import RUNNING_PYTHON, About, BuildSettings, Requirements
from isaforge.spec.source import source_files

# Programs that PyPI wraps as packages. A conda build has them in its own environment.
_PROGRAMS = {"cmake", "ninja", "patchelf", "swig"}
_DRIVEN = {
    "CMakeLists.txt": ("cmake|scikit.build", ("cmake", "ninja", "make")),
    "meson.build": ("meson", ("ninja", "pkg-config")),
}
_COMPILED = re.compile(r"\.(c|cc|cpp|cxx|cu|pyx|rs|go|zig|f|f\d\d)", re.IGNORECASE)
_URL_KEYS = ("homepage", "home", "repository", "source", "sourcecode", "documentation")


def is_python_project(tree: Path) -> bool:
    """Many other projects have a pyproject.toml for the settings of their Python scripts."""
    return (tree / "setup.py").is_file() or bool(
        {"build-system", "project"} & set(toml_of(tree, "pyproject.toml"))
    )


def python_project(tree: Path, progress: Progress) -> Project:
    pyproject = toml_of(tree, "pyproject.toml")
    metadata = read_metadata(tree, pyproject, progress)
    python = _nearest_python(metadata.requires_python)
    wanted = (re.sub(r"^oldest-supported-numpy[^;]*", "numpy", r) for r in metadata.build_requires)
    backend = map_requirements(wanted, python)
    run = map_requirements(metadata.requires, python)
    programs = [each for each in backend.specs if each.split()[0] in _PROGRAMS]
    host = [each for each in backend.specs if each not in programs]
    warnings = [f"for conda, {each}" for each in backend.unmapped + run.unmapped]
    if not _compiles_anything(tree):
        warnings.append("the project seems to have no code to compile, so levels gain it nothing")
    said = " ".join([*backend.specs, text_of(tree, "setup.py")]).lower()
    build_files = ["setup.py", "pyproject.toml"]
    for file, (sign, tools) in _DRIVEN.items():
        if (tree / file).is_file() and re.search(sign, said):
            build_files.append(file)
            programs += [tool for tool in tools if tool not in (p.split()[0] for p in programs)]
    for file in build_files:
        packages, unknown = libraries_of(tree, file)
        host += [package for package in packages if package not in host]
        warnings += unknown
    languages = languages_in(tree, *["cxx"] * ("cmake" in (p.split()[0] for p in programs)))
    if not re.search("maturin|rust", said):
        languages = tuple(each for each in languages if each != "rust")
    return Project(
        BuildSettings("python", languages),
        canonicalize_name(metadata.name),
        metadata.version,
        About(metadata.summary, _homepage(metadata), _license(metadata)),
        Requirements(tuple(programs), tuple(host), run.specs),
        _imports(tree, pyproject, metadata),
        tuple(warnings),
        python if python != RUNNING_PYTHON else None,
    )


def backend_packages(tree: Path) -> set[str]:
    """The conda names of what pip installs by itself before it builds the project."""
    required = toml_of(tree, "pyproject.toml").get("build-system", {}).get("requires", ())
    return {"pip", "setuptools", "wheel", "numpy", *(conda_name(name_of(r)) for r in required)}


def _compiles_anything(tree: Path) -> bool:
    settings = text_of(tree, "setup.py") + text_of(tree, "pyproject.toml")
    sources = (path for path in source_files(tree) if _COMPILED.fullmatch(path.suffix))
    return bool(re.search("ext.modules|cffi|cython|mypyc|nuitka", settings.lower())) or any(sources)


def _homepage(metadata: ProjectMetadata) -> str | None:
    urls = {re.sub(r"\W", "", key.lower()): url.strip() for key, url in metadata.urls.items()}
    return next((urls[key] for key in _URL_KEYS if key in urls), None)


def _license(metadata: ProjectMetadata) -> str | None:
    named = [each.rpartition(" :: ")[2] for each in metadata.classifiers if each[:8] == "License "]
    return metadata.license or (named[0] if len(named) == 1 else None)


def _imports(tree: Path, pyproject: dict[str, Any], metadata: ProjectMetadata) -> tuple[str, ...]:
    """A module that the project surely installs. A wrong guess would fail a good build."""
    if module := pyproject.get("tool", {}).get("maturin", {}).get("module-name"):
        return (module,)
    own = canonicalize_name(metadata.name).replace("-", "_")
    if modules := [name for name in metadata.top_level if name.isidentifier()]:
        named = [name for name in modules if name.lower() == own]
        return tuple(named or (modules if len(modules) == 1 else ()))
    if any((tree / top / own / "__init__.py").is_file() for top in (".", "src", "python")):
        return (own,)
    if cargo := toml_of(tree, "Cargo.toml"):
        crate = cargo.get("lib", {}).get("name") or cargo.get("package", {}).get("name", "")
        is_module = "pyo3" in cargo.get("dependencies", {}) and crate.replace("-", "_") == own
        return (own,) if is_module else ()
    build_files = "".join(text_of(tree, name) for name in ("setup.py", *_DRIVEN))
    defined = rf"""(_add_module|_add_library|extension_module|Extension)\(\s*["']?{own}["'\s]"""
    return (own,) if own and re.search(defined, build_files) else ()


def _nearest_python(requires_python: str | None) -> str:
    try:
        supported = SpecifierSet(requires_python or "")
    except InvalidSpecifier:
        return RUNNING_PYTHON
    minors = sorted(range(6, 30), key=lambda minor: abs(minor - sys.version_info.minor))
    return next((f"3.{minor}" for minor in minors if f"3.{minor}.99" in supported), RUNNING_PYTHON)
