"""What a selector is asked for, and what its search finds."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from isaforge.conda.channels.records import Record, Shortfall
from isaforge.isa.features import DEFAULT_LEVELS


@dataclass(frozen=True)
class SelectorRequest:
    spec: str
    """The package's name, with a range of versions if wanted."""
    channels: tuple[str, ...] = ()
    levels: tuple[int, ...] = DEFAULT_LEVELS
    pythons: tuple[str, ...] = ()
    """As `3.12`. With none, every supported version that the package has builds for."""
    cuda: str | None = None
    """The CUDA version of the users' driver, to select CUDA builds."""
    platform: str | None = None
    override_channels: bool = False


@dataclass(frozen=True)
class Bound:
    """A constraint that keeps a dependency at builds that run."""

    spec: str
    cause: Shortfall
    added: bool = False
    """It is a package to install as well: the project's own build for older CPUs."""


@dataclass(frozen=True)
class Slot:
    """What the search found for one level and one Python."""

    level: int
    python: str | None
    """None for a package that has nothing to do with Python."""
    build: Record | None = None
    """The newest build whose whole environment runs, if there is one."""
    environment: tuple[Record, ...] = ()
    bounds: tuple[Bound, ...] = ()
    side_needs: tuple[Shortfall, ...] = ()
    """The side modules in the environment that would crash if they were used."""
    assumed: tuple[Shortfall, ...] = ()
    """The needs that belong to no level, and that the gate takes for granted."""
    obstacle: Shortfall | str | None = None
    """Why the most preferred build was passed over: its audit, or the solver's account."""


@dataclass(frozen=True)
class Selector:
    name: str
    folder: Path
    sources: tuple[str, ...]
    """The channels that the builds come from."""
    platform: str
    slots: tuple[Slot, ...]
    gated_records: bool
    """The channel has copies of the builds, since no front metapackage could stand for them."""
    recipe: Path
    audited: tuple[Record, ...]
    unanalysed: tuple[str, ...]
    pythons_asked: bool

    @property
    def empty_levels(self) -> tuple[int, ...]:
        """The levels at which no build runs."""
        served = {slot.level for slot in self.slots if slot.build}
        return tuple(sorted({slot.level for slot in self.slots} - served))

    @property
    def complete(self) -> bool:
        """Whether every level has a build, and has it for each Python that was asked for."""
        return (
            all(slot.build for slot in self.slots) if self.pythons_asked else not self.empty_levels
        )
