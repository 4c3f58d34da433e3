"""The platforms that have levels, and how a recipe's conditions name them."""

from __future__ import annotations

from collections.abc import Collection

from isaforge.base.errors import IsaforgeError
from isaforge.feedstock.parse.expressions import Values

LINUX, MACOS, WINDOWS = X86_PLATFORMS = ("linux-64", "osx-64", "win-64")
ARM = "linux-aarch64"
"""Stands for all the other architectures."""

_TRUE_ON = {
    LINUX: "linux unix linux64 x86 x86_64",
    MACOS: "osx unix x86 x86_64",
    WINDOWS: "win win64 x86 x86_64",
    ARM: "linux unix aarch64",
}
_TRUE_ON_NONE = "arm64 armv6l armv7l ppc64le s390x riscv64 linux32 win32 emscripten wasi wasm32"
_FLAGS = frozenset(" ".join([*_TRUE_ON.values(), _TRUE_ON_NONE]).split())


def parse_platforms(words: str) -> tuple[str, ...]:
    """A list with commas, of platforms as conda or conda-smithy spells them."""
    named = {word.strip().lower().replace("_", "-") for word in words.split(",")}
    for word in sorted(named - set(X86_PLATFORMS)):
        remedy = f"name any of {', '.join(X86_PLATFORMS)}"
        raise IsaforgeError(f"{word!r} is not a platform that has x86-64 levels", remedy)
    return tuple(platform for platform in X86_PLATFORMS if platform in named)


def platform_variables(platform: str) -> dict[str, Values]:
    flags = {flag: flag in _TRUE_ON[platform].split() for flag in _FLAGS}
    names = dict.fromkeys(["target_platform", "host_platform"], platform)
    return {name: frozenset({value}) for name, value in {**flags, **names}.items()}


def platform_condition(platforms: Collection[str]) -> str:
    """The condition, the same in both recipe formats, that holds on just these platforms."""
    systems = [platform.split("-")[0] for platform in X86_PLATFORMS if platform in platforms]
    match systems:
        case ["linux", "osx"]:
            return "unix and x86_64"
        case [only]:
            return f"{only} and x86_64"
        case [first, second]:
            return f"({first} or {second}) and x86_64"
    return "x86_64"
