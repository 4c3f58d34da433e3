"""What is wrong with an artifact, or worth a warning."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from isaforge.audit.results import Evidence

Check = Literal[
    "claim",
    "cpu",
    "gpu",
    "tags",
    "regression",
    "architecture",
    "unanalysed",
    "doubt",
    "run",
    "no-level",
    "side-module",
    "unused",
    "half-precision",
    "fallback",
    "identical-code",
    "metadata",
    "variant-files",
]


@dataclass(frozen=True)
class Finding:
    path: str
    """Of the artifact that it is about."""
    check: Check
    message: str
    remedy: str | None = None
    evidence: tuple[Evidence, ...] = ()
    warning: bool = False
    """A warning does not fail the audit."""
