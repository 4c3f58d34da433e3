"""A plan that makes an installed environment run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from isaforge.fit.search.results import Candidate, Fitted


@dataclass(frozen=True)
class Repair:
    """What one installer would change. Making the plan changes nothing."""

    fitted: Fitted[Candidate]
    installed: Mapping[str, str]
    """The version of each package now, by name."""
    steps: tuple[str, ...]
    """The commands that `apply` runs and the files that it writes. Empty if nothing is due."""
    apply: Callable[[], None]
    """Carries the plan out. If it fails or is interrupted, the environment is as it was."""
