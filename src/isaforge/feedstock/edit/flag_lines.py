"""The shell lines that give a level to the toolchains that conda-forge's activation misses."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from isaforge.feedstock.parse.recipe import ACTIVATION, Recipe
from isaforge.isa.features import LEVELS
from isaforge.levels.flags import msvc_flag
from isaforge.levels.variables import (
    CARGO_FLAGS,
    CFLAGS,
    CXXFLAGS,
    FCFLAGS,
    FFLAGS,
    GOAMD64,
    MSVC_FLAGS,
    RUSTFLAGS,
    Carrier,
)

_UNIX_NOTE = f"# {ACTIVATION} sets the flags of C and C++ compilers only."
_WINDOWS_NOTE = f":: {ACTIVATION} sets no compiler flags on Windows."

# conda-forge keeps its linker arguments in Cargo's variable, which Cargo drops if RUSTFLAGS is set.
_RUSTC = replace(RUSTFLAGS, default="${CARGO_BUILD_RUSTFLAGS:-}")
# Autoconf optimises only while this one is unset.
_AUTOCONF_FORTRAN = replace(FCFLAGS, default="-g -O2")
_ALL = (MSVC_FLAGS, GOAMD64, CARGO_FLAGS, _RUSTC, FFLAGS, _AUTOCONF_FORTRAN, CFLAGS, CXXFLAGS)


def settings_for(languages: Collection[str], script: str, *, windows: bool) -> list[Carrier]:
    """What a script must set for the compilers that it uses."""
    sets_rustflags = re.search(r"(?<!\w)RUSTFLAGS\s*(\+?=|:\s)", script)
    fortran = "fortran" in languages and not windows
    wanted = {
        MSVC_FLAGS: windows and not {"c", "cxx"}.isdisjoint(languages),
        GOAMD64: "go" in languages,
        _RUSTC if sets_rustflags else CARGO_FLAGS: "rust" in languages,
        FFLAGS: fortran,
        _AUTOCONF_FORTRAN: fortran and "configure" in script,
        CFLAGS: windows and "m2w64_c" in languages,
        CXXFLAGS: windows and "m2w64_cxx" in languages,
    }
    return [setting for setting, needed in wanted.items() if needed]


def file_lines(settings: Sequence[Carrier], key: str, *, windows: bool) -> list[str]:
    """Lines for a script file, where the level is an environment variable or unset."""
    if not windows:
        exports = [f"  {_export(each, _any_level(each, f'${{{key}}}'))}" for each in settings]
        return [_UNIX_NOTE, f'if [ "${{{key}:-1}}" -gt 1 ]; then', *exports, "fi"]
    lines = [_WINDOWS_NOTE]
    for setting in settings:
        if setting is MSVC_FLAGS:
            lines += [f'if "%{key}%"=="{n}" {_set(setting, msvc_flag(n))}' for n in LEVELS[1:]]
        else:
            lines.append(f"if 0%{key}% gtr 1 {_set(setting, _any_level(setting, f'%{key}%'))}")
    return lines


def inline_commands(settings: Sequence[Carrier], recipe: Recipe, *, windows: bool) -> list[str]:
    """Commands for a script in the recipe, to be run above v1 only."""
    by_level = ", ".join(f"'{msvc_flag(level)}'" for level in LEVELS[1:])
    msvc = recipe.jinja(f"[{by_level}][{recipe.level_in_jinja()} - 2]")
    flags = [msvc if s is MSVC_FLAGS else _any_level(s, recipe.jinja(recipe.key)) for s in settings]
    return list(map(_set if windows else _export, settings, flags))


def every_inline_command(recipe: Recipe) -> set[str]:
    return {line for on in (False, True) for line in inline_commands(_ALL, recipe, windows=on)}


def our_block(lines: Sequence[str], key: str) -> range:
    """Where `file_lines` stand in a script; empty if they are not in it."""
    for note, windows in ((_UNIX_NOTE, False), (_WINDOWS_NOTE, True)):
        if note in lines:
            known, start = file_lines(_ALL, key, windows=windows), lines.index(note)
            stop = next(
                (at for at in range(start, len(lines)) if lines[at] not in known), len(lines)
            )
            # A block that someone has changed is theirs.
            return range(start, stop) if windows or lines[stop - 1] == "fi" else range(0)
    return range(0)


def _any_level(setting: Carrier, placeholder: str) -> str:
    return setting.flag(2).replace("v2", f"v{placeholder}")


def _export(setting: Carrier, flag: str) -> str:
    old = f"${{{setting.variable}:-{setting.default or ''}}} " if setting is not GOAMD64 else ""
    return f'export {setting.variable}="{old}{flag}"'


def _set(setting: Carrier, flag: str) -> str:
    old = f"%{setting.variable}% " if setting is not GOAMD64 else ""
    return f'set "{setting.variable}={old}{flag}"'
