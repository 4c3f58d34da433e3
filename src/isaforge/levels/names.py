"""The names by which packages declare a level: gates, pins, build strings and wheel labels."""

from __future__ import annotations

import re

from isaforge.isa.features import level_name

LEVEL_GATE = "_isaforge-x86-64-level"
CONDA_FORGE_GATE = "_x86_64-microarch-level"
FEATURE_GATE_PREFIX = "_isaforge-x86-64-feature-"
"""Followed by a feature, the gate for a need that is not a whole level."""

TAG_PREFIX = "x86_64_v"
_TAG = re.compile(rf"{TAG_PREFIX}([1-4])(?![0-9])_?")


def level_tag(level: int) -> str:
    """The part of a build string that says its level, and that a pin matches."""
    return f"{TAG_PREFIX}{level}"


def tagged_level(build: str) -> int | None:
    """The level in a build string or a wheel's label."""
    match = _TAG.search(build)
    return int(match[1]) if match else None


def without_level_tag(build: str) -> str:
    return _TAG.sub("", build)


def pin_name(package: str, level: int) -> str:
    return f"{package}-{level_name(level)}"


def wheel_label(level: int) -> str | None:
    """The variant label of a level's wheel. The v1 wheel is plain, so that pip takes it."""
    return None if level == 1 else level_tag(level)
