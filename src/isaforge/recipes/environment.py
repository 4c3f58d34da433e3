"""Which variables carry a level to each compiler.

The flag rides in `CC` itself, since many projects overwrite `CFLAGS`. It is also appended to the
flag variables that are set, which may hold an earlier `-march`. Those that are not set stay so:
setuptools and autoconf would take them in place of their own flags, optimisation included.
"""

from __future__ import annotations

from dataclasses import dataclass

from isaforge.levels import flags
from isaforge.spec.model import Spec

RUST_TARGET = "x86_64-unknown-linux-gnu"
"""Given a target, Cargo keeps the flags from build scripts and macros."""
_RUST_SUFFIX = RUST_TARGET.replace("-", "_")
RUST_TARGET_FLAGS = f"CARGO_TARGET_{_RUST_SUFFIX.upper()}_RUSTFLAGS"


@dataclass(frozen=True)
class Carrier:
    """A variable to which a level's flag is appended."""

    variable: str
    default: str | None = None
    """What it is taken to be where it is not set. None leaves it unset."""
    tool: str = "gcc"


_CARRIERS = {
    "c": [Carrier("CC", "cc"), Carrier("CPPFLAGS", ""), Carrier("CFLAGS")],
    "cxx": [Carrier("CXX", "c++"), Carrier("CPPFLAGS", ""), Carrier("CXXFLAGS")],
    "fortran": [Carrier("FC", "gfortran"), *map(Carrier, ["F77", "F90", "FFLAGS", "FCFLAGS"])],
    "rust": [
        Carrier("CARGO_BUILD_RUSTFLAGS", "", "rustc"),
        # Each of these, where it is set, hides the one above.
        Carrier(RUST_TARGET_FLAGS, tool="rustc"),
        Carrier("RUSTFLAGS", tool="rustc"),
        # conda-forge's Rust keeps a copy of the C flags for the C inside crates.
        *(Carrier(f"{name}_{_RUST_SUFFIX}") for name in ("CFLAGS", "CXXFLAGS")),
    ],
    "go": [Carrier("CGO_CFLAGS"), Carrier("CGO_CXXFLAGS")],
}
_FLAG = {"gcc": flags.gcc_flag, "rustc": flags.rustc_flag}


def carriers(spec: Spec) -> list[Carrier]:
    """Bazel has none: it would give the environment's flags to its own tools too."""
    languages = () if spec.build.system == "bazel" else spec.build.languages
    return list(dict.fromkeys(each for language in languages for each in _CARRIERS[language]))


def carrier_variables() -> set[str]:
    return {carrier.variable for group in _CARRIERS.values() for carrier in group}


def level_environment(spec: Spec, level: int) -> dict[str, str]:
    """The variables that build a level on Linux, where none was set before."""
    environment = dict(spec.build.environment)
    for carrier in carriers(spec):
        start = environment.get(carrier.variable, carrier.default)
        if start is not None:
            environment[carrier.variable] = f"{start} {_FLAG[carrier.tool](level)}".lstrip()
    if "rust" in spec.build.languages:
        environment.setdefault("CARGO_BUILD_TARGET", RUST_TARGET)
    if "go" in spec.build.languages:
        environment["GOAMD64"] = flags.goamd64(level)
    if spec.cuda:
        environment["TORCH_CUDA_ARCH_LIST"] = ";".join(spec.cuda.capabilities)
        environment["CUDAARCHS"] = environment["TORCH_CUDA_ARCH_LIST"].replace(".", "")
        environment["NVCC_APPEND_FLAGS"] = f"-Xcompiler={flags.gcc_flag(level)}"
    return environment
