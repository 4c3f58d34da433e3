"""The manifest of a bundle: one wheel that holds a build for each of several levels."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import msgspec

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
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        document = json.loads(data)
        refuse_newer(origin, document["version"], _VERSION)
        builds = msgspec.convert(document["builds"], list[BundledBuild])
        if all(build.level in LEVELS for build in builds):
            return tuple(sorted(builds, key=lambda build: build.level))
    raise IsaforgeError(f"{origin} is not the manifest of a bundle", "bundle the wheels again")
