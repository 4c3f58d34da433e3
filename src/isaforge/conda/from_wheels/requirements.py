"""Python requirements as conda specs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import Specifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

# Projects whose name on conda-forge is another, or means something else there.
_RENAMED = {
    "blosc": "python-blosc",
    "blosc2": "python-blosc2",
    "brotli": "brotli-python",
    "build": "python-build",
    "cdo": "python-cdo",
    "confluent-kafka": "python-confluent-kafka",
    "dask": "dask-core",
    "docker": "docker-py",
    "duckdb": "python-duckdb",
    "eccodes": "python-eccodes",
    "fastjsonschema": "python-fastjsonschema",
    "flatbuffers": "python-flatbuffers",
    "graphviz": "python-graphviz",
    "igraph": "python-igraph",
    "kaleido": "python-kaleido",
    "kubernetes": "python-kubernetes",
    "libclang": "python-clang",
    "lmdb": "python-lmdb",
    "matplotlib": "matplotlib-base",
    "msgpack": "msgpack-python",
    "neo4j": "neo4j-python-driver",
    "opencv-contrib-python": "py-opencv",
    "opencv-python": "py-opencv",
    "opencv-python-headless": "py-opencv",
    "psycopg2-binary": "psycopg2",
    "pyqt5": "pyqt",
    "redis": "redis-py",
    "tables": "pytables",
    "torch": "pytorch",
    "typing-extensions": "typing_extensions",
    "tzdata": "python-tzdata",
    "wget": "python-wget",
    "xxhash": "python-xxhash",
}
_SYSTEMS = {
    "linux-64": ("linux", "Linux", "posix", "x86_64"),
    "osx-64": ("darwin", "Darwin", "posix", "x86_64"),
    "win-64": ("win32", "Windows", "nt", "AMD64"),
}


@dataclass(frozen=True)
class MappedRequirements:
    specs: tuple[str, ...]
    unmapped: tuple[str, ...]
    """Each requirement, or part of one, that no spec stands for, with the reason."""


def map_requirements(
    requirements: Iterable[str],
    python: str,
    platform: str = "linux-64",
    known: Callable[[str], bool] | None = None,
    renamed: Mapping[str, str] | None = None,
) -> MappedRequirements:
    """The specs for those requirements that apply on this Python and platform, without extras.

    `known` says whether the channels have a package; without it every name is taken on trust.
    `renamed` gives conda names by canonical PyPI names, and is always trusted.
    """
    specs, unmapped = [], []
    for text in requirements:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            unmapped.append(f"{text}: not a valid requirement")
            continue
        if requirement.marker and not requirement.marker.evaluate(_markers(python, platform)):
            continue
        given = (renamed or {}).get(canonicalize_name(requirement.name))
        name = given or next(filter(known or bool, _spellings(requirement.name)), None)
        if requirement.url and not given:
            unmapped.append(f"{requirement.name}: conda cannot install from a URL")
        elif name is None:
            unmapped.append(f"{requirement.name}{requirement.specifier}: in none of the channels")
        else:
            specs.append(_spec(name, requirement.specifier))
            if extras := ",".join(sorted(requirement.extras)):
                unmapped.append(f"{requirement.name}[{extras}]: installed without these extras")
    return MappedRequirements(tuple(dict.fromkeys(specs)), tuple(unmapped))


def conda_name(pypi_name: str) -> str:
    return _spellings(pypi_name)[0]


def _spellings(pypi_name: str) -> list[str]:
    """conda tells `-`, `_` and `.` apart, which PyPI does not."""
    name = canonicalize_name(pypi_name)
    if name in _RENAMED:
        return [_RENAMED[name]]
    as_written = pypi_name.lower()
    first = as_written if "." in as_written else name
    return [first, as_written, name, name.replace("-", "_"), name.replace("-", ".")]


def _spec(name: str, specifiers: SpecifierSet) -> str:
    clauses = map(_version_spec, sorted(specifiers, key=_lower_bounds_first))
    versions = ",".join(filter(None, clauses))
    return f"{name} {versions}".strip()


def _lower_bounds_first(specifier: Specifier) -> tuple[bool, str]:
    return not specifier.operator.startswith(">"), str(specifier)


def _version_spec(specifier: Specifier) -> str:
    """One clause of PEP 440, in conda's terms. conda packages have no local versions."""
    operator = specifier.operator.replace("===", "==")
    try:
        version = Version(specifier.version.removesuffix(".*"))
    except InvalidVersion:
        return operator + specifier.version
    epoch = f"{version.epoch}!" if version.epoch else ""
    if specifier.version.endswith(".*"):
        return f"{operator.removeprefix('==')}{version}.*"
    if operator == "~=":
        return f">={version},{epoch}{'.'.join(map(str, version.release[:-1]))}.*"
    if operator == "<" and not (version.is_prerelease or version.is_postrelease):
        # To conda 2.0.0rc1 is below 2, and 2rc1 below 2.0a0. Neither is below 2a0.
        return f"<{re.sub(r'([.]0)+$', '', version.base_version)}a0"
    return "" if operator == "!=" and version.local else operator + version.public


def _markers(python: str, platform: str) -> dict[str, str]:
    keys = ("sys_platform", "platform_system", "os_name", "platform_machine")
    release = [*python.split("."), "0", "0"]
    return dict(zip(keys, _SYSTEMS[platform], strict=True)) | {
        "python_version": ".".join(release[:2]),
        "python_full_version": ".".join(release[:3]),
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "extra": "",
    }
