"""Labelling wheels that have passed the level check."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from isaforge.artifacts.variant import NAMESPACE
from isaforge.artifacts.wheel import open_wheel
from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.level import Accepted, check_level
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import replacing, sha256_of
from isaforge.base.progress import SILENT, Progress
from isaforge.isa.features import display, level_of
from isaforge.wheels.labels import labelled_path, write_labelled


@dataclass(frozen=True)
class TaggedWheel:
    source: Path
    path: Path
    level: int
    requires: frozenset[str]
    warnings: tuple[str, ...]


def tag_wheels(
    wheels: Sequence[Path],
    level: int,
    folder: Path | None = None,
    accepted: Sequence[Accepted] = (),
    progress: Progress = SILENT,
) -> tuple[TaggedWheel, ...]:
    """Write a labelled copy of each wheel, in `folder` or beside it, unless any needs more."""
    tagged: dict[Path, TaggedWheel] = {}
    for wheel in wheels:
        target = labelled_path(wheel, level, folder or wheel.parent)
        if target in tagged:
            raise IsaforgeError(
                f"{tagged[target].source} and {wheel} would both become {target}",
                "label each level's wheel in a call of its own",
            )
        _require_no_other_variant(wheel)
        check = check_level(wheel, level, accepted, progress=progress)
        _require_one_build(check.audit, wheel)
        check.require()
        warnings = (*check.warnings, *_left_behind(check.audit, wheel, target))
        tagged[target] = TaggedWheel(wheel, target, level, check.audit.requires, warnings)
    with ExitStack() as stack:
        for each in tagged.values():
            _write(each, stack.enter_context(replacing(each.path)))
    return tuple(tagged.values())


def _write(wheel: TaggedWheel, scratch: Path) -> None:
    if wheel.source.name == wheel.path.name and wheel.level == 1:
        # It is right as it is, and others may know it by its hash.
        with open_wheel(wheel.source, verify=True):
            shutil.copyfile(wheel.source, scratch)
    else:
        write_labelled(wheel.source, wheel.level, scratch)
    # A plain wheel may be the user's only copy of another level's build.
    if wheel.level == 1 and wheel.path.exists() and sha256_of(wheel.path) != sha256_of(scratch):
        raise IsaforgeError(
            f"{wheel.source} would replace the plain wheel {wheel.path}, which differs from it",
            "remove that first, or write to another folder with -o",
        )


def _require_no_other_variant(wheel: Path) -> None:
    with open_wheel(wheel) as opened:
        variants = opened.dist_info.variants() or {}
    if others := {name for properties in variants.values() for name in properties} - {NAMESPACE}:
        raise IsaforgeError(
            f"{wheel} is a variant for {', '.join(sorted(others))}, which a new label would lose",
            "label it with variantlib, which can give one label several properties",
        )


def _require_one_build(audit: ArtifactAudit, wheel: Path) -> None:
    if audit.builds:
        raise IsaforgeError(f"{wheel} is a bundle, which chooses by itself", "publish it as it is")
    if not WheelName.parse(wheel.name).platform.endswith(("x86_64", "amd64")):
        raise IsaforgeError(
            f"{wheel} is not a wheel for x86-64", "publish it as it is: only x86-64 code has levels"
        )


def _left_behind(audit: ArtifactAudit, wheel: Path, target: Path) -> Iterator[str]:
    needs = frozenset(filter(level_of, audit.requires))
    beside = wheel.parent.resolve() == target.parent.resolve()
    if needs and beside and not WheelName.parse(wheel.name).label:
        yield (
            f"{wheel} is still there, and requires {display(needs)}: do not publish it, "
            "since pip installs a plain wheel on any CPU"
        )
