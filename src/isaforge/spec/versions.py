"""The version that a source gives itself, and holding a spec to it."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from packaging.version import InvalidVersion, Version

from isaforge.base.errors import IsaforgeError
from isaforge.spec.detect.version import StatedVersion, stated_version
from isaforge.spec.model import Spec


def same_version(first: str, second: str) -> bool:
    """As Python's tools compare them, but for a local part such as `+cpu`."""
    try:
        return Version(Version(first).public) == Version(Version(second).public)
    except InvalidVersion:
        return first == second


def version_of_source(spec: Spec, tree: Path) -> StatedVersion | None:
    return stated_version(tree, spec.build.system, spec.build.directory)


def agrees(version: str, stated: StatedVersion) -> bool:
    """Whether a source that says `stated` may be built as `version`."""
    if stated.kind == "exact":
        return same_version(version, stated.version)
    own, theirs = _numbers(version), _numbers(stated.version)
    if stated.kind == "earlier":
        return own + [0] * len(theirs) >= theirs
    return own[: len(theirs)] == theirs[: len(own)]


def require_agreement(spec: Spec, tree: Path) -> None:
    """`tree` is the spec's source, with its patches."""
    if (stated := version_of_source(spec, tree)) and not agrees(spec.version, stated):
        raise disagreement(spec, f"{stated.origin} says {stated.version}", stated.version)


def disagreement(spec: Spec, evidence: str, version: str) -> IsaforgeError:
    bump = shlex.join(["isaforge", "bump", str(spec.file), version])
    return IsaforgeError(
        f"{spec.file} says version {spec.version}, but {evidence}",
        f"{bump}, or if the source is wrong, correct it with one of source.patches",
    )


def _numbers(version: str) -> list[int]:
    """`1.2.0rc1` gives 1, 2 and 0."""
    release = re.search(r"\d+(\.\d+)*", version.rpartition("!")[2])
    return list(map(int, release[0].split("."))) if release else []
