"""Carrying a release's changed requirements into a spec whose maintainer has edited them too.

It is a three-way merge, package by package: the spec follows the new release wherever it still says
what the old one said.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rattler import Version

from isaforge.spec.markers import applying, name_of
from isaforge.spec.model import RUNNING_PYTHON


@dataclass(frozen=True)
class Revision:
    """What a list says of one package, and what the new release says."""

    written: tuple[str, ...]
    wanted: tuple[str, ...]
    is_taken: bool
    """If not, the maintainer's own words stand."""


def revisions(
    written: Sequence[str], old: Sequence[str] | None, new: Sequence[str]
) -> Iterator[Revision]:
    """`old` is None where the old release is no longer to be had."""
    for name in dict.fromkeys(map(name_of, [*(old or ()), *new])):
        own, before, after = (_about(name, each) for each in (written, old or (), new))
        if _same(own, after) or _same(before, after):
            continue
        if old is None:
            yield Revision(own, after, _is_only_raised(own, after))
        else:
            # Earlier releases of `init` kept only what held for the running Python.
            is_unedited = _same(own, before) or _same(own, applying(before, RUNNING_PYTHON))
            yield Revision(own, after, is_unedited)


def _about(name: str, requirements: Sequence[str]) -> tuple[str, ...]:
    return tuple(each for each in requirements if _plain(name_of(each)) == _plain(name))


def _plain(name: str) -> str:
    """`init` may have spelled a name as its channel does."""
    return re.sub(r"[_.](?=[a-z])", "-", name)


def _same(first: Sequence[str], second: Sequence[str]) -> bool:
    """`<2a0` is how conda says pip's `<2`, and people write either."""
    one, other = (
        {re.sub(r"\s|(?<=\d)a0\b", "", _plain(r)) for r in each} for each in (first, second)
    )
    return one == other


def _is_only_raised(own: Sequence[str], wanted: Sequence[str]) -> bool:
    """Whether `wanted` asks for all that `own` does, so that taking it loses nothing."""
    if not own:
        return True
    plain = re.fullmatch(r"[\w.-]+(?: >=(\d+(?:\.\d+)*))?", own[0])
    if len(own) > 1 or not plain:
        return False
    floors = (re.search(r"^[^;]* >=(\d+(?:\.\d+)*)", each) for each in wanted)
    return not plain[1] or all(floor and Version(floor[1]) >= Version(plain[1]) for floor in floors)
