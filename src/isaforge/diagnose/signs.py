"""The messages that `explain` knows, which stand in signs.yaml."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from typing import Any, Literal, cast

from isaforge.base.yaml import parse_yaml

Severity = Literal["fatal", "possible", "harmless", "unrelated"]
SEVERITIES: tuple[Severity, ...] = ("fatal", "possible", "harmless", "unrelated")

# Blanks, the marks that begin a quoted line, and a line feed as JSON writes it.
_GAP = r"(?:[\s>#|*`]|\\n){1,80}"


@dataclass(frozen=True, eq=False)
class Sign:
    """One kind of message, with its cause and remedy. A clue has no more than cues and patterns."""

    id: str
    patterns: tuple[re.Pattern[str], ...]
    cues: tuple[str, ...] = ()
    """Lower-case text of which every match holds or touches one. It is much quicker to look for."""
    severity: Severity = "unrelated"
    title: str = ""
    cause: tuple[str, ...] = ()
    next: tuple[str, ...] = ()
    """Of steps that begin alike, up to the colon, only the first that can be filled in is given."""
    before: tuple[re.Pattern[str], ...] = ()
    """More groups, from the last match in the lines before the message."""
    after: tuple[re.Pattern[str], ...] = ()
    """More groups, from a match that begins where the message ends."""
    refines: tuple[str, ...] = ()
    """It has no cues, and takes the place of these signs where a pattern matches beside them."""
    yields_to: tuple[str, ...] = ()
    """It is only more evidence of one of these signs, if that is near or it names no culprit."""
    package: str | None = None
    lacks_features: bool = False
    """The CPU may be too old, so its flags and the usual ways out apply."""


@dataclass(frozen=True)
class Elsewhere:
    """What to say of a crash on a kind of machine where `isaforge run` does not work."""

    cause: tuple[str, ...] = ()
    next: tuple[str, ...] = ()


@dataclass(frozen=True)
class KnownSigns:
    signs: tuple[Sign, ...]
    clues: tuple[Sign, ...]
    machines: Mapping[str, Elsewhere]


@functools.cache
def catalogue() -> KnownSigns:
    file = resources.files(__package__) / "signs.yaml"
    document = cast(dict[str, Any], parse_yaml(file.read_text("utf-8"), file.name))
    signs, clues = (tuple(Sign(**_fields(e)) for e in document[key]) for key in ("signs", "clues"))
    machines = {kind: Elsewhere(**_fields(entry)) for kind, entry in document["machines"].items()}
    return KnownSigns(signs, clues, machines)


def _fields(entry: dict[str, Any]) -> dict[str, Any]:
    return {key: _value(key, value) for key, value in entry.items()}


def _value(key: str, value: Any) -> Any:
    if key in ("patterns", "before", "after"):
        return tuple(re.compile(text.replace(" ", _GAP), re.IGNORECASE) for text in value)
    if key == "lacks_features":
        return value == "true"
    return tuple(map(str, value)) if isinstance(value, list) else str(value)
