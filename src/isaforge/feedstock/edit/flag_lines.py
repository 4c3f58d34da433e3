"""The shell lines that give a level to the toolchains that conda-forge's activation misses."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from isaforge.feedstock.parse.recipe import ACTIVATION, Recipe
from isaforge.isa.features import LEVELS
from isaforge.levels.flags import gcc_flag, goamd64, msvc_flag, rustc_flag

_UNIX_NOTE = f"# {ACTIVATION} sets the flags of C and C++ compilers only."
_WINDOWS_NOTE = f":: {ACTIVATION} sets no compiler flags on Windows."


@dataclass(frozen=True)
class Setting:
    """An environment variable, and the flag for a level that it gets."""

    variable: str
    flag: Callable[[int], str]
    appends: bool = True
    default: str = ""


_MSVC = Setting("CL", msvc_flag)
_GO = Setting("GOAMD64", goamd64, appends=False)
# conda-forge keeps its linker arguments here, and cargo would drop them if RUSTFLAGS were set.
_CARGO = Setting("CARGO_BUILD_RUSTFLAGS", rustc_flag)
_RUSTC = Setting("RUSTFLAGS", rustc_flag, default="${CARGO_BUILD_RUSTFLAGS:-}")
_FORTRAN = Setting("FFLAGS", gcc_flag)
# Autoconf optimises only while this one is unset.
_AUTOCONF_FORTRAN = Setting("FCFLAGS", gcc_flag, default="-g -O2")
_MINGW = Setting("CFLAGS", gcc_flag), Setting("CXXFLAGS", gcc_flag)
_ALL = (_MSVC, _GO, _CARGO, _RUSTC, _FORTRAN, _AUTOCONF_FORTRAN, *_MINGW)


def settings_for(languages: Collection[str], script: str, *, windows: bool) -> list[Setting]:
    """What a script must set for the compilers that it uses."""
    sets_rustflags = re.search(r"(?<!\w)RUSTFLAGS\s*(\+?=|:\s)", script)
    fortran = "fortran" in languages and not windows
    wanted = {
        _MSVC: windows and not {"c", "cxx"}.isdisjoint(languages),
        _GO: "go" in languages,
        _RUSTC if sets_rustflags else _CARGO: "rust" in languages,
        _FORTRAN: fortran,
        _AUTOCONF_FORTRAN: fortran and "configure" in script,
        _MINGW[0]: windows and "m2w64_c" in languages,
        _MINGW[1]: windows and "m2w64_cxx" in languages,
    }
    return [setting for setting, needed in wanted.items() if needed]


def file_lines(settings: Sequence[Setting], key: str, *, windows: bool) -> list[str]:
    """Lines for a script file, where the level is an environment variable or unset."""
    if not windows:
        exports = [f"  {_export(each, _any_level(each, f'${{{key}}}'))}" for each in settings]
        return [_UNIX_NOTE, f'if [ "${{{key}:-1}}" -gt 1 ]; then', *exports, "fi"]
    lines = [_WINDOWS_NOTE]
    for setting in settings:
        if setting is _MSVC:
            lines += [f'if "%{key}%"=="{n}" {_set(setting, msvc_flag(n))}' for n in LEVELS[1:]]
        else:
            lines.append(f"if 0%{key}% gtr 1 {_set(setting, _any_level(setting, f'%{key}%'))}")
    return lines


def inline_commands(settings: Sequence[Setting], recipe: Recipe, *, windows: bool) -> list[str]:
    """Commands for a script in the recipe, to be run above v1 only."""
    by_level = ", ".join(f"'{msvc_flag(level)}'" for level in LEVELS[1:])
    msvc = recipe.jinja(f"[{by_level}][{recipe.level_in_jinja()} - 2]")
    flags = [msvc if s is _MSVC else _any_level(s, recipe.jinja(recipe.key)) for s in settings]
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


def _any_level(setting: Setting, placeholder: str) -> str:
    return setting.flag(2).replace("v2", f"v{placeholder}")


def _export(setting: Setting, flag: str) -> str:
    old = f"${{{setting.variable}:-{setting.default}}} " if setting.appends else ""
    return f'export {setting.variable}="{old}{flag}"'


def _set(setting: Setting, flag: str) -> str:
    old = f"%{setting.variable}% " if setting.appends else ""
    return f'set "{setting.variable}={old}{flag}"'
