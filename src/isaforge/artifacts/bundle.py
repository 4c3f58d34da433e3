"""The manifest of a bundle: one wheel that holds a build for each of several levels."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from isaforge.artifacts.variant import are_strings
from isaforge.base.errors import IsaforgeError, refuse_newer
from isaforge.isa.features import LEVELS, ordered

MANIFEST_NAME = "isaforge-bundle.json"
"""The manifest's name in the wheel's `.dist-info` folder."""

_VERSION = 1


@dataclass(frozen=True)
class BundledBuild:
    level: int
    features: frozenset[str]
    """All that the loader checks for before it chooses this build."""
    files: tuple[str, ...]
    """The binaries that it loads. One that no build lists belongs to every build."""


def manifest_text(builds: Iterable[BundledBuild]) -> str:
    entries = [
        {"level": build.level, "features": ordered(build.features), "files": sorted(build.files)}
        for build in sorted(builds, key=lambda build: build.level)
    ]
    return json.dumps({"version": _VERSION, "builds": entries}, indent=2) + "\n"


def read_manifest(data: bytes, origin: str) -> tuple[BundledBuild, ...]:
    """The builds of a bundle, lowest level first. `origin` names the manifest in an error."""
    try:
        document = json.loads(data)
        refuse_newer(origin, document["version"], _VERSION)
        return tuple(sorted(map(_build, document["builds"]), key=lambda build: build.level))
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise IsaforgeError(
            f"{origin} is not the manifest of a bundle", "bundle the wheels again"
        ) from error


def _build(entry: Any) -> BundledBuild:
    level, features, files = entry["level"], entry["features"], entry["files"]
    if level not in LEVELS or not are_strings(features) or not are_strings(files):
        raise ValueError(entry)
    return BundledBuild(int(level), frozenset(features), tuple(files))
