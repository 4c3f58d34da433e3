"""The names by which packages declare a level: conda gates and pins, and wheel labels."""

from __future__ import annotations

LEVEL_GATE = "_isaforge-x86-64-level"
CONDA_FORGE_GATE = "_x86_64-microarch-level"
FEATURE_GATE_PREFIX = "_isaforge-x86-64-feature-"
"""Followed by a feature, the gate for a need that is not a whole level."""


def pin_name(package: str, level: int) -> str:
    return f"{package}-x86-64-v{level}"


def wheel_label(level: int) -> str | None:
    """The variant label of a level's wheel. The v1 wheel is plain, so that pip takes it."""
    return None if level == 1 else f"x86_64_v{level}"
