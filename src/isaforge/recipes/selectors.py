"""Environment markers as a recipe's conditions.

A marker is not translated word by word. It is tried on each platform and Python, and the shortest
condition that picks the same ones is written.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

from packaging.markers import Marker

PythonRange = Callable[[int | None, int | None], str]
"""Spells the Pythons from one minor version up to, and without, another. None is no bound."""

_MINORS = range(8, 40)
_SYSTEMS = {
    "linux": {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"},
    "osx": {"sys_platform": "darwin", "platform_system": "Darwin", "os_name": "posix"},
    "win": {"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt"},
}
# A platform is the two selectors that pick it. Python has its own name for each one's machine.
_MACHINES = {
    ("linux", "x86_64"): "x86_64",
    ("linux", "aarch64"): "aarch64",
    ("linux", "ppc64le"): "ppc64le",
    ("osx", "x86_64"): "x86_64",
    ("osx", "arm64"): "arm64",
    ("win", "x86_64"): "AMD64",
    ("win", "arm64"): "ARM64",
}
_Platform = tuple[str, str]


def condition_for(marker: str, python_range: PythonRange) -> str | bool:
    """The condition under which a marker holds, or True or False if that is always the answer."""
    parsed = Marker(marker)
    platforms_of: dict[tuple[int, ...], set[_Platform]] = {}
    for platform in _MACHINES:
        if minors := tuple(m for m in _MINORS if parsed.evaluate(_environment(platform, m))):
            platforms_of.setdefault(minors, set()).add(platform)
    cases = [
        all_of(_platform_condition(platforms), _python_condition(minors, python_range))
        for minors, platforms in platforms_of.items()
    ]
    return " or ".join(cases) or bool(cases)


def all_of(*conditions: str) -> str:
    """Empty conditions always hold."""
    parts = [each for each in conditions if each]
    return " and ".join(f"({each})" if " or " in each and parts[1:] else each for each in parts)


def _environment(platform: _Platform, minor: int) -> dict[str, str]:
    return _SYSTEMS[platform[0]] | {
        "platform_machine": _MACHINES[platform],
        "python_version": f"3.{minor}",
        # A solver takes the newest patch release.
        "python_full_version": f"3.{minor}.99",
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
    }


def _platform_condition(platforms: set[_Platform]) -> str:
    if len(platforms) == len(_MACHINES):
        return ""
    one_by_one = " or ".join(" and ".join(each) for each in _MACHINES if each in platforms)
    return next((text for text, picked in _short_conditions() if picked == platforms), one_by_one)


def _short_conditions() -> Iterator[tuple[str, set[_Platform]]]:
    names = dict.fromkeys([*_SYSTEMS, *(machine for _, machine in _MACHINES)])
    words = {name: {each for each in _MACHINES if name in each} for name in names}
    words["unix"] = words["linux"] | words["osx"]
    yield from words.items()
    yield from ((f"not {name}", set(_MACHINES) - picked) for name, picked in words.items())
    for one, other in itertools.combinations(words, 2):
        yield f"{one} and {other}", words[one] & words[other]
        yield f"{one} or {other}", words[one] | words[other]
        yield f"not ({one} and {other})", set(_MACHINES) - (words[one] & words[other])


def _python_condition(minors: tuple[int, ...], python_range: PythonRange) -> str:
    if len(minors) == len(_MINORS):
        return ""
    starts = [None if m == _MINORS[0] else m for m in minors if m - 1 not in minors]
    stops = [None if m == _MINORS[-1] else m + 1 for m in minors if m + 1 not in minors]
    return " or ".join(map(python_range, starts, stops))
