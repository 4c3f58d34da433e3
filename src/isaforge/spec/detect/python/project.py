"""A Python project, whichever backend builds it."""

from __future__ import annotations

import re
import sys
from itertools import chain
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from isaforge.base.progress import Progress
from isaforge.base.text import read_text
from isaforge.conda.from_wheels.requirements import conda_name
from isaforge.spec.detect.libraries import configured_libraries, libraries_of
from isaforge.spec.detect.native import cmake_wants_cxx
from isaforge.spec.detect.project import Project, first_match, languages_in, text_of, toml_of
from isaforge.spec.detect.python.cibuildwheel import cibuildwheel_settings
from isaforge.spec.detect.python.metadata import ProjectMetadata, read_metadata
from isaforge.spec.detect.python.modules import abi3_floor, imports_of
from isaforge.spec.detect.python.requirements import conda_requirements
from isaforge.spec.markers import name_of
from isaforge.spec.model import About, BuildSettings, Needs, Requirements, SpecTests
from isaforge.spec.pythons import minor_version
from isaforge.spec.source import source_files

# Programs that PyPI wraps as packages. A conda build has them in its own environment.
_PROGRAMS = {"cmake", "ninja", "patchelf", "swig"}
_DRIVEN = {
    "CMakeLists.txt": ("cmake|scikit.build", ("cmake", "ninja", "make")),
    "meson.build": ("meson", ("ninja", "pkg-config")),
}
_CALLED = {"pkg.?config": ("pkg-config",), "[\"']cmake[\"']": ("cmake", "make")}
"""Programs that a setup.py runs itself."""
_COMPILED = re.compile(r"\.(c|cc|cpp|cxx|cu|pyx|rs|go|zig|f|f\d\d)", re.IGNORECASE)
_CXX = re.compile(
    r"(?i)language\W+c(\+\+|pp)|libcpp|cplus|std=(c|gnu)\+\+|'cpp'|pythran|pybind11|nanobind"
)
_URL_KEYS = ("homepage", "home", "repository", "source", "sourcecode", "github", "documentation")
_INNER_PATTERN = r"(?!.*\.\.)(?!.*([^/]\*\*|\*\*[^/]))[\w*].*"
_OLDEST_ABI3 = "3.11"
"""For earlier Pythons, a channel may lack `python-abi3`, which a conda build needs."""
_PYTHONS = [f"3.{minor}" for minor in range(6, 30)]


def is_python_project(tree: Path) -> bool:
    """Many other projects have a pyproject.toml for the settings of their Python scripts."""
    return (tree / "setup.py").is_file() or bool(
        {"build-system", "project"} & set(toml_of(tree, "pyproject.toml"))
    )


def python_project(tree: Path, progress: Progress) -> Project:
    pyproject = toml_of(tree, "pyproject.toml")
    metadata = read_metadata(tree, pyproject, progress)
    supported = _supported_pythons(metadata.requires_python)
    python_min = supported[0] if supported[0] != _PYTHONS[0] else None
    python = min(supported, key=lambda each: abs(minor_version(each) - sys.version_info.minor))
    requirements, warnings = _requirements(tree, metadata, python_min)
    if not _compiles_anything(tree):
        warnings.append("the project seems to have no code to compile, so levels gain it nothing")
    settings = cibuildwheel_settings(tree, pyproject)
    needs = conda_requirements(map(_unpinned, settings.requires), python_min)
    warnings += [*settings.warnings, *(f"for conda, {each}" for each in needs.unmapped)]
    floor = abi3_floor(tree, pyproject, settings.environment, python)
    return Project(
        BuildSettings(
            "python",
            _languages(tree, requirements),
            args=tuple(settings.args),
            environment=settings.environment,
            abi3=bool(floor),
        ),
        canonicalize_name(metadata.name),
        metadata.version,
        About(
            metadata.summary, _homepage(tree, metadata), _license(metadata), _files(tree, metadata)
        ),
        requirements,
        SpecTests(
            imports_of(tree, pyproject, metadata),
            tuple(settings.commands),
            tuple(settings.files),
            Needs(needs.specs, tuple(settings.requires)),
        ),
        tuple(dict.fromkeys(warnings)),
        _named_pythons(python, python_min, floor),
        python_min,
    )


def _named_pythons(python: str, python_min: str | None, floor: str | None) -> tuple[str, ...]:
    """An abi3 build serves the Python that makes it and later ones, so the oldest should."""
    if floor:
        oldest = max(floor, python_min or floor, _OLDEST_ABI3, key=minor_version)
        return tuple(sorted({min(oldest, python, key=minor_version), python}, key=minor_version))
    return (python,) if minor_version(python) < sys.version_info.minor else ()


def _unpinned(requirement: str) -> str:
    """conda-forge does not have every release of a test tool."""
    return re.sub(r"^([^;=]*)==\s*[\w.*]+", r"\1", requirement)


def _requirements(
    tree: Path, metadata: ProjectMetadata, python_min: str | None
) -> tuple[Requirements, list[str]]:
    wanted = (re.sub(r"^oldest-supported-numpy[^;]*", "numpy", r) for r in metadata.build_requires)
    backend = conda_requirements(wanted, python_min)
    run = conda_requirements(metadata.requires, python_min)
    programs = [each for each in backend.specs if name_of(each) in _PROGRAMS]
    ranged = {name_of(each) for each in backend.specs if " " in each and ";" not in each}
    host = [each for each in backend.specs if each not in programs and each not in ranged]
    warnings = [f"for conda, {each}" for each in backend.unmapped + run.unmapped]
    said = " ".join([*backend.specs, text_of(tree, "setup.py")]).lower()
    build_files = [
        *(path.name for path in sorted(tree.glob("setup*.py"))),
        "setup.cfg",
        "pyproject.toml",
    ]
    for file, (sign, tools) in _DRIVEN.items():
        if (tree / file).is_file() and re.search(sign, said):
            build_files.append(file)
            programs += [tool for tool in tools if tool not in map(name_of, programs)]
    for file in build_files:
        packages, unknown = libraries_of(tree, file)
        host += [package for package in packages if package not in map(name_of, host)]
        warnings += unknown
    scripts = "".join(read_text(path) for path in sorted(tree.glob("setup*.py")))
    host += [each for each in configured_libraries(scripts) if each not in map(name_of, host)]
    for sign, tools in _CALLED.items():
        if re.search(sign, scripts):
            programs += [tool for tool in tools if tool not in map(name_of, programs)]
    return Requirements(tuple(programs), tuple(host), run.specs), warnings


def _languages(tree: Path, requirements: Requirements) -> tuple[str, ...]:
    needs_cxx = "cmake" in map(name_of, requirements.build) and cmake_wants_cxx(tree)
    said = " ".join([*requirements.host, text_of(tree, "setup.py")]).lower()
    # Cython writes C unless it is told otherwise.
    cython = (path for path in source_files(tree) if path.suffix in (".pyx", ".pxd"))
    settings = [said, text_of(tree, "meson.build"), text_of(tree, "pyproject.toml")]
    needs_cxx |= any(map(_CXX.search, chain(settings, map(read_text, cython))))
    languages = languages_in(tree, *["cxx"] * needs_cxx)
    builds_rust = re.search("maturin|rust", " ".join(requirements.host))
    return tuple(each for each in languages if each != "rust" or builds_rust)


def backend_packages(tree: Path) -> set[str]:
    """The conda names of what pip installs by itself before it builds the project."""
    required = toml_of(tree, "pyproject.toml").get("build-system", {}).get("requires", ())
    return {"pip", "setuptools", "wheel", "numpy", *(conda_name(name_of(r)) for r in required)}


def _compiles_anything(tree: Path) -> bool:
    settings = text_of(tree, "setup.py") + text_of(tree, "pyproject.toml")
    sources = (path for path in source_files(tree) if _COMPILED.fullmatch(path.suffix))
    return bool(re.search("ext.modules|cffi|cython|mypyc|nuitka", settings.lower())) or any(sources)


def _homepage(tree: Path, metadata: ProjectMetadata) -> str | None:
    """Failing a link that says so, any link to a repository of the project's name."""
    urls = {re.sub(r"\W", "", key.lower()): url.strip() for key, url in metadata.urls.items()}
    if named := [urls[key] for key in _URL_KEYS if key in urls]:
        return named[0]
    name = re.sub(r"[\W_]+", "[-_.]", metadata.name)
    links = " ".join([*urls.values(), text_of(tree, "PKG-INFO", "README.md", "README.rst")])
    return first_match(rf"(https://git(?:hub|lab)\.com/[\w.-]+/{name})(?![\w-])", links) or None


def _files(tree: Path, metadata: ProjectMetadata) -> tuple[str, ...]:
    """The licences that it declares, which include those of the code that it bundles."""
    patterns = (each for each in metadata.license_files if re.fullmatch(_INNER_PATTERN, each))
    paths = (path for each in patterns for path in sorted(tree.glob(each)) if path.is_file())
    return tuple(dict.fromkeys(path.relative_to(tree).as_posix() for path in paths))


def _license(metadata: ProjectMetadata) -> str | None:
    named = [each.rpartition(" :: ")[2] for each in metadata.classifiers if each[:8] == "License "]
    return metadata.license or (named[0] if len(named) == 1 else None)


def _supported_pythons(requires_python: str | None) -> list[str]:
    try:
        allowed = SpecifierSet(requires_python or "")
    except InvalidSpecifier:
        return _PYTHONS
    return [python for python in _PYTHONS if f"{python}.99" in allowed] or _PYTHONS
