"""A Python as a spec names it: `3.12`, or `3.14t` for the free-threaded build."""

from __future__ import annotations


def is_free_threaded(python: str) -> bool:
    return python.endswith("t")


def python_version(python: str) -> str:
    """`3.14`, for `3.14` and `3.14t` alike."""
    return python.removesuffix("t")


def minor_version(python: str) -> int:
    return int(python_version(python).removeprefix("3."))


def wheel_tags(python: str) -> tuple[str, str]:
    """The Python tag and the ABI tag of a wheel for it: `cp314`, `cp314t`."""
    abi = "cp" + python.replace(".", "")
    return abi.removesuffix("t"), abi


def variant_python(python: str) -> str:
    """The value of `python` in a recipe's variant configuration."""
    build = f" *_{wheel_tags(python)[1]}" if is_free_threaded(python) else ""
    return f"{python_version(python)}.*{build}"


def conda_python(python: str) -> list[str]:
    """The requirements with which a solver installs it."""
    version = python_version(python)
    # Solvers take the build with the GIL unless they are asked for the other.
    abi = [f"python_abi {version}.* *_{wheel_tags(python)[1]}"] if is_free_threaded(python) else []
    return [f"python {version}.*", *abi]
