"""A CPU, which to isaforge is a set of features."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from isaforge.isa.features import level_reached


@dataclass(frozen=True)
class Cpu:
    """A CPU's usable features. Its `name` is for people, and decides nothing."""

    name: str
    features: frozenset[str]
    archspec: str
    """The build string of the `__archspec` virtual package that conda reports on this CPU."""
    vendor: str = "generic"
    virtual: bool = False

    @property
    def level(self) -> int:
        """The highest x86-64 level that this CPU runs."""
        return level_reached(self.features)

    def lacks(self, required: Iterable[str]) -> frozenset[str]:
        """Those of the `required` features that this CPU does not have."""
        return frozenset(required) - self.features
