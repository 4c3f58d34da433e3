"""Build numbers. Solvers prefer the highest, so it rises with the level."""

from __future__ import annotations

STEP = 100
"""What each level adds, unless a recipe's own offsets need a multiple of it."""


def build_number(level: int, base: int = 0) -> int:
    return base + STEP * (level - 1)


def step_above(offset: int) -> int:
    """The smallest step between levels that outweighs an offset which a recipe already uses."""
    return (offset // STEP + 1) * STEP


def offset_formula(level: str, step: int = STEP) -> str:
    """What a level adds, as a Jinja expression over the expression `level`."""
    return f"{step} * ({level} - 1)"
