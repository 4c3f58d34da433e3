"""Builds of different levels that hold the same code, as when a flag never reached the compiler."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

_Build = TypeVar("_Build")


def identical_builds(
    lowest_first: Iterable[_Build], code_of: Callable[[_Build], frozenset[object]]
) -> Iterator[tuple[_Build, _Build]]:
    """Each build whose code an earlier one has too, with the earliest such."""
    first_with: dict[frozenset[object], _Build] = {}
    for build in lowest_first:
        if (code := code_of(build)) and (first := first_with.setdefault(code, build)) is not build:
            yield build, first
