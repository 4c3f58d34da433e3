"""What a real builder says that a recipe would build."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isaforge.feedstock.parse.jobs import CiJob

RENDER_SECONDS = 120
"""Several times what conda-build needs for PyTorch. rattler-build never finishes some recipes."""


@dataclass(frozen=True)
class RenderedBuild:
    """One package, as the job of one level would build it."""

    name: str
    variant: tuple[tuple[str, str], ...]
    """The variant keys that it uses, but for the level."""
    level: int
    string: str
    number: int
    noarch: bool
    requirements: Mapping[str, tuple[str, ...]]
    ignored_exports: tuple[str, ...]
    weight: str
    """Its tracked features, or how far it is down-prioritised."""
    script: tuple[str, ...]
    rest: Mapping[str, Any]
    """All else in the rendered recipe."""


@dataclass(frozen=True)
class Rendering:
    """The question that a renderer is asked."""

    recipe: Path
    config: Path
    key: str
    jobs: tuple[CiJob, ...]
    pinning: Path
    """The pins for a job that has no file of its own."""
    seconds: float = RENDER_SECONDS
    """After so long, the renderer is stopped and raises TimeoutError."""

    def unanswered(self, stderr: str) -> Rendered:
        """The outcome where the renderer died."""
        reason = stderr.strip().rpartition("\n")[2] or "it gave no answer"
        return {job.name: reason for job in self.jobs}


Rendered = dict[str, list[RenderedBuild] | str]
"""For each job's name its builds, or why it could not be rendered."""


def as_lines(script: object) -> tuple[str, ...]:
    """A script's commands, the same whether it is one text or a list."""
    commands = script if isinstance(script, list) else [script or ""]
    return tuple(
        filter(None, (line.strip() for each in commands for line in str(each).split("\n")))
    )
