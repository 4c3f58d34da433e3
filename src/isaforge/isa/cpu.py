"""A CPU, which to isaforge is a set of features."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from isaforge.isa.features import LEVELS, level_features, level_reached


@dataclass(frozen=True)
class Cpu:
    """A CPU's usable features. Its `name` is for people, and decides nothing."""

    name: str
    features: frozenset[str]
    archspec: str
    """The build string of the `__archspec` virtual package that conda reports on this CPU."""
    vendor: str = "generic"
    virtual: bool = False
    assumed: frozenset[str] = frozenset()
    """Those of its features that a report did not list, and that all CPUs like it have."""

    @property
    def level(self) -> int:
        """The highest x86-64 level that this CPU runs."""
        return level_reached(self.features)

    @property
    def short_of_next_level(self) -> frozenset[str]:
        """What keeps this CPU from the next level; nothing at the highest."""
        return self.lacks(level_features(min(self.level + 1, LEVELS[-1])))

    @property
    def may_hide_features(self) -> bool:
        """Whether this is a virtual CPU below v3, which real servers have had since 2013."""
        return self.virtual and self.level < 3

    def lacks(self, required: Iterable[str]) -> frozenset[str]:
        """Those of the `required` features that this CPU does not have."""
        return frozenset(required) - self.features
