"""The environment variables that carry a level to each compiler."""

from __future__ import annotations

import os
from dataclasses import dataclass

from isaforge.base.programs import search_path
from isaforge.levels import flags

RUST_TARGET = "x86_64-unknown-linux-gnu"
"""Given a target, Cargo keeps the flags from build scripts and macros."""
_RUST_SUFFIX = RUST_TARGET.replace("-", "_")
RUST_TARGET_FLAGS = f"CARGO_TARGET_{_RUST_SUFFIX.upper()}_RUSTFLAGS"

_FLAG = {
    "gcc": flags.gcc_flag,
    "rustc": flags.rustc_flag,
    "go": flags.goamd64,
    "msvc": flags.msvc_flag,
}


@dataclass(frozen=True)
class Carrier:
    """A variable to which a level's flag is appended. Go's holds the level and nothing else."""

    variable: str
    default: str | None = None
    """What it is taken to be where it is not set. None leaves it unset."""
    tool: str = "gcc"

    def flag(self, level: int) -> str:
        return _FLAG[self.tool](level)


CFLAGS, CXXFLAGS = Carrier("CFLAGS"), Carrier("CXXFLAGS")
FFLAGS, FCFLAGS = Carrier("FFLAGS"), Carrier("FCFLAGS")
CARGO_FLAGS = Carrier("CARGO_BUILD_RUSTFLAGS", "", "rustc")
RUSTFLAGS = Carrier("RUSTFLAGS", tool="rustc")
GOAMD64 = Carrier("GOAMD64", tool="go")
MSVC_FLAGS = Carrier("CL", tool="msvc")

# The flag rides in `CC` itself, since many projects overwrite `CFLAGS`. It is also appended to the
# flag variables that are set, which may hold an earlier `-march`. Those that are not set stay so:
# setuptools and autoconf would take them in place of their own flags, optimisation included.
CARRIERS = {
    "c": [Carrier("CC", "cc"), Carrier("CPPFLAGS", ""), CFLAGS],
    "cxx": [Carrier("CXX", "c++"), Carrier("CPPFLAGS", ""), CXXFLAGS],
    "fortran": [Carrier("FC", "gfortran"), Carrier("F77"), Carrier("F90"), FFLAGS, FCFLAGS],
    "rust": [
        CARGO_FLAGS,
        # Each of these, where it is set, hides the one above.
        Carrier(RUST_TARGET_FLAGS, tool="rustc"),
        RUSTFLAGS,
        # conda-forge's Rust keeps a copy of the C flags for the C inside crates.
        *(Carrier(f"{name}_{_RUST_SUFFIX}") for name in ("CFLAGS", "CXXFLAGS")),
    ],
    "go": [Carrier("CGO_CFLAGS"), Carrier("CGO_CXXFLAGS")],
}

# The shell that isaforge is started from must not change what a level means.
_NOT_INHERITED = {"CARGO_ENCODED_RUSTFLAGS", GOAMD64.variable, "ISAFORGE_LEVEL", "PYTHONPATH"}


def clean_environment() -> dict[str, str]:
    """Ours, with the choice of compilers but without their flags."""
    variables = {carrier.variable for group in CARRIERS.values() for carrier in group}
    unwanted = _NOT_INHERITED | {name for name in variables if "FLAGS" in name}
    kept = {name: value for name, value in os.environ.items() if name not in unwanted}
    return kept | {"PATH": search_path()}
