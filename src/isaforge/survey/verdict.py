"""What a survey says of one published file, without the evidence."""

from __future__ import annotations

from dataclasses import dataclass

from isaforge.artifacts.claims import Claim
from isaforge.artifacts.model import Unreadable
from isaforge.survey.published import Published


@dataclass(frozen=True)
class SurveyedFile:
    file: Published
    level: int | None
    """None where its code is for another architecture, or it could not be read."""
    requires: frozenset[str]
    dispatched: frozenset[str]
    claim: Claim
    """For a conda package, that of its record in the index, since solvers go by that."""
    beyond_claim: frozenset[str]
    unanalysed: tuple[str, ...]
    error: Unreadable | None
    """Why it, or a binary in it, could not be read."""
    is_opened: bool
    """False where the error is all that is known of it."""


@dataclass(frozen=True)
class Workload:
    """What a survey has before it."""

    artifacts: int
    to_read: int
    """The rest are in the database already."""
    to_download: int
    download_bytes: int
    of_unknown_size: int
    """Those of the downloads that `download_bytes` leaves out."""


@dataclass(frozen=True)
class Tally:
    """How many artifacts there are of each kind."""

    beyond_claim: int
    partly_analysed: int
    unreadable: int
