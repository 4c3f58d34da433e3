"""Finding the newest release that runs, with few downloads."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Sequence
from typing import TypeVar

_T = TypeVar("_T")


def first_passing(
    items: Sequence[_T], passes: Callable[[_T], bool], guess: int | None = None
) -> int | None:
    """The index at which `items` go from failing to passing, or None where none is found to pass.

    A right `guess` costs two tries. `passes` may be asked twice about an item.
    """
    if guess is not None and passes(items[guess]):
        if guess == 0 or not passes(items[guess - 1]):
            return guess
        return bisect.bisect_left(items, True, hi=guess, key=passes)
    index = bisect.bisect_left(items, True, key=passes)
    if index < len(items):
        return index
    # The oldest releases may fail too, having been repackaged from a vendor's AVX build. Then
    # bisection, which looked only at the older half, has missed any that pass in the newer.
    for power in range(len(items).bit_length()):
        if passes(items[end := 2**power - 1]):
            return bisect.bisect_left(items, True, hi=end, key=passes)
    return None
