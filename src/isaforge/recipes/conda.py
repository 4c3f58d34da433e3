"""A spec as conda-forge style recipes, in both formats, with their scripts."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from isaforge.base import escaping
from isaforge.base.files import sha256_of
from isaforge.base.templating import render_template
from isaforge.base.text import read_text
from isaforge.conda.gate import level_dependency
from isaforge.levels import flags
from isaforge.levels.names import TAG_PREFIX
from isaforge.levels.numbers import offset_formula
from isaforge.levels.variables import RUST_TARGET, RUST_TARGET_FLAGS
from isaforge.recipes.environment import carriers
from isaforge.spec.model import RemoteSource, Spec

HEADER = "Written by `isaforge generate`. To change it, change the spec."
CONDA_GLIBC = "2.17"
LICENSE_BUNDLER = "cargo-bundle-licenses"

_CRATE_LICENSES = "THIRDPARTY.yml"
_USES_CRATES = re.compile(r"workspace|dependencies(?!\]\s*(\[|\Z))")
_TOOLS = {
    "cmake": ("cmake", "ninja", "pkg-config"),
    "meson": ("meson", "ninja", "pkg-config"),
    "autotools": ("make", "autoconf", "automake", "libtool", "pkg-config"),
    "make": ("make", "pkg-config"),
    "script": ("make",),
    "bazel": ("bazel",),
}
_COMPILER_ALIASES = {
    "c": ("CC", "cc gcc"),
    "cxx": ("CXX", "c++ g++"),
    "fortran": ("FC", "gfortran"),
}
_FOR_BUILD = ("CC", "CXX", "FC", "CPPFLAGS", "CFLAGS", "CXXFLAGS", "FFLAGS")


@dataclass(frozen=True)
class _Source:
    """A source as a recipe names it."""

    url: str | None = None
    path: str | None = None
    sha256: str | None = None
    is_archive: bool = False


@dataclass(frozen=True)
class Site:
    """Where a recipe will stand, and what it can count on there."""

    folder: Path
    source_is_clean: bool = False
    """The source is our own copy, all of which belongs to it whatever its .gitignore says."""
    has_license_bundler: bool = True
    """The channels have the tool that gathers the licences of Rust crates."""


def conda_build_recipe(spec: Spec, site: Site) -> dict[str, str]:
    """The files of a meta.yaml recipe, by name."""
    values = _values(spec, site) | {"text": escaping.meta_text}
    return _rendered(["meta.yaml", "conda_build_config.yaml"], "bld.bat", spec, values)


def rattler_build_recipe(spec: Spec, site: Site) -> dict[str, str]:
    """The files of a recipe.yaml recipe, by name."""
    values = _values(spec, site) | {"text": escaping.recipe_text}
    return _rendered(["recipe.yaml", "variants.yaml"], "build.bat", spec, values)


RECIPES = {"rattler-build": rattler_build_recipe, "conda-build": conda_build_recipe}
"""Each builder's format."""


def level_script(spec: Spec) -> str:
    """What a wheel's build sources, to get the level in `microarch_level`."""
    return render_template("build/wheel_level.sh.j2", **_script_values(spec))


def commands_script(spec: Spec) -> str:
    """The commands of the spec's tests."""
    return render_template("build/run_test.sh.j2", **_script_values(spec))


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


def _rendered(
    names: list[str], batch_name: str, spec: Spec, values: dict[str, object]
) -> dict[str, str]:
    names = [*names, "build.sh", "build.bat", *["run_test.sh"] * bool(spec.test.commands)]
    files = {name: render_template(f"build/{name}.j2", **values) for name in names}
    files[batch_name] = files.pop("build.bat").replace("\n", "\r\n")
    return files


def _script_values(spec: Spec) -> dict[str, object]:
    languages = spec.build.languages
    return {
        "spec": spec,
        "header": HEADER,
        "languages": languages,
        "flags": flags,
        "carriers": carriers(spec),
        "for_build": [each for each in carriers(spec) if each.variable in _FOR_BUILD],
        "compiler_aliases": [_COMPILER_ALIASES[x] for x in languages if x in _COMPILER_ALIASES],
        "rust_target": RUST_TARGET,
        "rust_target_flags": RUST_TARGET_FLAGS,
        "batch_text": escaping.batch_text,
        "batch_word": escaping.batch_word,
    }


def _values(spec: Spec, site: Site) -> dict[str, object]:
    build, requirements, test = spec.build, spec.requirements, spec.test
    python = ["python"] * bool(spec.pythons)
    about = {key: getattr(spec.about, key) for key in ("homepage", "summary", "license")}
    return _script_values(spec) | {
        "site": site,
        "offset": offset_formula,
        "tag_prefix": TAG_PREFIX,
        "source": _source(spec, site.folder),
        "crate_licenses": _CRATE_LICENSES if "rust" in build.languages else None,
        "license_bundler": LICENSE_BUNDLER,
        "skips_windows": build.system in ("make", "autotools", "script")
        and not build.script_windows,
        "compilers": compilers(spec),
        "build_requirements": _once(*_TOOLS.get(build.system, ()), *requirements.build),
        "host_requirements": _once(*python, *["pip"] * spec.makes_wheels, *requirements.host),
        "run_requirements": _once(*python, *requirements.run),
        "gates": [(n, gate) for n in spec.levels for gate in level_dependency(n, spec.gate)],
        "test_requirements": [(None, each) for each in test.needs.conda]
        + [(level, each) for level, needs in test.level_needs.items() for each in needs.conda],
        "about": {key: value for key, value in about.items() if value},
        "other_axes": _other_axes(spec, site),
        "platform_settings": _platform_settings(spec),
    }


def _once(*requirements: str) -> list[str]:
    return list(dict.fromkeys(requirements))


def _source(spec: Spec, folder: Path) -> _Source:
    if isinstance(spec.source, RemoteSource):
        return _Source(url=spec.source.url, sha256=spec.source.sha256)
    path = Path(os.path.relpath(spec.source, folder.resolve())).as_posix()
    if spec.source.is_dir():
        return _Source(path=path)
    return _Source(path=path, sha256=sha256_of(spec.source), is_archive=True)


def _other_axes(spec: Spec, site: Site) -> dict[str, list[str]]:
    axes = {"python": [f"{python}.*" for python in spec.pythons]}
    if spec.cuda:
        axes["cuda_compiler"] = ["cuda-nvcc"]
        axes["cuda_compiler_version"] = [spec.cuda.version]
        axes["cuda_arch"] = list(spec.cuda.capabilities)
    if "rust" in spec.build.languages:
        bundles = site.has_license_bundler and may_use_crates(spec)
        axes["crate_licenses"] = ["bundle" if bundles else "skip"]
    return {key: values for key, values in axes.items() if values}


def _platform_settings(spec: Spec) -> dict[str, dict[str, str]]:
    return {
        "c_stdlib": {"linux": "sysroot", "osx": "macosx_deployment_target", "win": "vs"},
        "c_stdlib_version": {"linux": spec.glibc or CONDA_GLIBC, "osx": "11.0"},
        # Earlier versions have no /arch:SSE4.2.
        "c_compiler": {"win": "vs2022"},
        "cxx_compiler": {"win": "vs2022"},
    }
