"""Finding the newest release that runs, with few downloads."""

from __future__ import annotations

import bisect
import re
from collections.abc import Callable, Iterator, Sequence

_FIRST_IN_A_ROW = 3


def newest_passing(
    versions: Sequence[str], passes: Callable[[int], bool], guess: str | None = None
) -> int | None:
    """The index at which `versions`, the newest first, go from failing to passing.

    Projects raise their needs with a new series, such as 2.4, and seldom within one. Needs also
    fall, so the oldest release says nothing of the others. The search therefore strides back from
    the newest series, ever further, and then bisects its last stride.

    A right `guess` costs two tries. `passes` may be asked twice about an index.
    """
    if guess in versions:
        index = versions.index(guess)
        if passes(index) and (index == 0 or not passes(index - 1)):
            return index
    heads = [
        index
        for index, version in enumerate(versions)
        if index == 0 or _series(version) != _series(versions[index - 1])
    ]
    if versions and heads[-1] != len(versions) - 1:
        heads.append(len(versions) - 1)
    failed = -1
    for place in _strides(len(heads)):
        if passes(heads[place]):
            place = bisect.bisect_left(heads, True, failed + 1, place, key=passes)
            return _within(heads[place - 1], heads[place], passes) if place else 0
        failed = place
    return None


def _within(failing: int, passing: int, passes: Callable[[int], bool]) -> int:
    if not passes(passing - 1):
        return passing
    return bisect.bisect_left(range(passing), True, failing + 1, passing - 1, key=passes)


def _strides(count: int) -> Iterator[int]:
    """0, 1, 2, 4, 8 and so on, and the last."""
    place = 0
    while place < count - 1:
        yield place
        place = place + 1 if place < _FIRST_IN_A_ROW - 1 else place * 2
    if count:
        yield count - 1


def _series(version: str) -> list[str]:
    return re.findall(r"\d+", version)[:2]
