"""The shell scripts of a spec, and the variables with which it is built at a level."""

from __future__ import annotations

from collections.abc import Callable

from isaforge.base import escaping
from isaforge.base.templating import render_template
from isaforge.levels import flags
from isaforge.levels.variables import CARRIERS, GOAMD64, RUST_TARGET, RUST_TARGET_FLAGS, Carrier
from isaforge.spec.model import Spec

HEADER = "Written by `isaforge generate`. To change it, change the spec."
CRATE_LICENSES = "THIRDPARTY.yml"

_COMPILER_ALIASES = {
    "c": ("CC", "cc gcc"),
    "cxx": ("CXX", "c++ g++"),
    "fortran": ("FC", "gfortran"),
}
_FOR_BUILD = ("CC", "CXX", "FC", "CPPFLAGS", "CFLAGS", "CXXFLAGS", "FFLAGS")
_OLDEST_CMAKE = "3.5"


def level_script(spec: Spec) -> str:
    """What a wheel's build sources, to get the level in `microarch_level`."""
    values = script_values(spec) | {"gcc_flags": _wheel_flags(spec), "for_wheel": True}
    return render_template("build/wheel_level.sh.j2", **values)


def commands_script(spec: Spec) -> str:
    """The commands of the spec's tests."""
    return render_template("build/run_test.sh.j2", **script_values(spec))


def skips_windows(spec: Spec) -> bool:
    return spec.build.system in ("make", "autotools", "script") and not spec.build.script_windows


def script_values(spec: Spec) -> dict[str, object]:
    """What the templates of scripts need."""
    languages = spec.build.languages
    return {
        "spec": spec,
        "header": HEADER,
        "languages": languages,
        "flags": flags,
        "gcc_flags": flags.gcc_flag,
        "for_wheel": False,
        "carriers": _carriers(spec),
        "for_build": [each for each in _carriers(spec) if each.variable in _FOR_BUILD],
        "compiler_aliases": [_COMPILER_ALIASES[x] for x in languages if x in _COMPILER_ALIASES],
        "crate_licenses": CRATE_LICENSES if "rust" in languages else None,
        "oldest_cmake": _OLDEST_CMAKE,
        "rust_target": RUST_TARGET,
        "rust_target_flags": RUST_TARGET_FLAGS,
        "batch_text": escaping.batch_text,
        "batch_word": escaping.batch_word,
    }


def level_environment(spec: Spec, level: int) -> dict[str, str]:
    """The variables that `level_script` sets on Linux, where none was set before."""
    gcc_flag = _wheel_flags(spec)(level)
    environment = dict(spec.build.environment)
    environment.setdefault("SETUPTOOLS_SCM_PRETEND_VERSION", spec.version)
    environment.setdefault("CMAKE_POLICY_VERSION_MINIMUM", _OLDEST_CMAKE)
    for carrier in _carriers(spec):
        start = environment.get(carrier.variable, carrier.default)
        if carrier.variable in _FOR_BUILD:
            environment.setdefault(f"{carrier.variable}_FOR_BUILD", start or "")
        if start is not None:
            flag = gcc_flag if carrier.tool == "gcc" else carrier.flag(level)
            environment[carrier.variable] = f"{start} {flag}".lstrip()
    if "rust" in spec.build.languages:
        environment.setdefault("CARGO_BUILD_TARGET", RUST_TARGET)
    if "go" in spec.build.languages:
        environment[GOAMD64.variable] = GOAMD64.flag(level)
    if spec.cuda:
        environment["TORCH_CUDA_ARCH_LIST"] = ";".join(spec.cuda.capabilities)
        environment["CUDAARCHS"] = environment["TORCH_CUDA_ARCH_LIST"].replace(".", "")
        environment["NVCC_APPEND_FLAGS"] = f"-Xcompiler={gcc_flag.replace(' ', ',')}"
    return environment


def _carriers(spec: Spec) -> list[Carrier]:
    """Bazel has none: it would give the environment's flags to its own tools too."""
    languages = () if spec.build.system == "bazel" else spec.build.languages
    return list(dict.fromkeys(each for language in languages for each in CARRIERS[language]))


def _wheel_flags(spec: Spec) -> Callable[[int], str]:
    """The manylinux image with glibc 2.17 has GCC 10."""
    return flags.gcc_10_flags if spec.glibc == "2.17" else flags.gcc_flag
