"""The CI jobs that conda-smithy last wrote for a feedstock, one file of pins a job."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from isaforge.feedstock.parse.document import Document


@dataclass(frozen=True)
class CiJob:
    name: str
    platform: str
    variant: Mapping[str, tuple[str, ...]]
    """The values of each plain key."""
    file: Path | None = None


def read_jobs(feedstock: Path) -> list[CiJob]:
    return [_read_job(file) for file in sorted((feedstock / ".ci_support").glob("*_*.yaml"))]


def _read_job(file: Path) -> CiJob:
    variant = {
        node.key: tuple(item.text for item in node.items())
        for node in Document(file).root.children
        if node.key and node.key != "zip_keys"
    }
    named = "-".join(file.stem.split("_")[:2])
    return CiJob(file.stem, next(iter(variant.get("target_platform", ())), named), variant, file)


def jobs_per_level(jobs: Sequence[CiJob], platform: str, key: str) -> int:
    """How many jobs a platform runs at one level; one, where smithy has written none yet."""
    own = [job for job in jobs if job.platform == platform]
    levels = {job.variant.get(key) for job in own}
    return len(own) // len(levels) if own else 1
