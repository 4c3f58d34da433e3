"""The wheels that go into a bundle: are they one release, and what does each need of the CPU?"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from packaging.version import Version

from isaforge.artifacts.bundle import MANIFEST_NAME
from isaforge.artifacts.platform_tags import glibc_of
from isaforge.artifacts.wheel import Wheel
from isaforge.artifacts.wheel_files import ZipEntry
from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.checks.level import Accepted, check_level
from isaforge.audit.paths import audit_artifact
from isaforge.audit.results import BinaryAudit
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import Progress
from isaforge.binary.image import X86_64
from isaforge.isa.cpuid import BITS
from isaforge.isa.features import display, level_covering, level_features, level_name

DIST_INFO, DATA = ".dist-info/", ".data/"
"""How a build's paths begin in the two folders that are named after the wheel."""

_PLATFORM = re.compile(r"([a-z]+)\d*(?:_(\d+)_(\d+))?_(?:x86_64|amd64)")


@dataclass(frozen=True, eq=False)
class LevelBuild:
    """One level's wheel. Its paths do not depend on its name, so builds can be compared."""

    wheel: Wheel
    level: int
    features: frozenset[str]
    """What the CPU must have for the loader to choose it."""
    files: Mapping[str, ZipEntry]
    binaries: Mapping[str, BinaryAudit]
    """Those of its files that hold x86-64 code which something may load or run."""
    unanalysed: tuple[str, ...]

    def __str__(self) -> str:
        return str(self.wheel.path)


def read_builds(
    wheels: Sequence[Wheel], accepted: Sequence[Accepted], progress: Progress
) -> list[LevelBuild]:
    """Audit the wheels of one release, and give their builds, lowest level first."""
    if not _have_a_file_in_common(wheels):
        _require_same(wheels, "projects", lambda name: name.name)
    _require_same(wheels, "releases", lambda name: Version(name.version))
    _require_same(wheels, "Python tags", lambda name: f"{name.python}-{name.abi}")
    _require_same(wheels, "platforms", lambda name: system_needed(name)[0])
    for wheel in wheels:
        if f"{wheel.dist_info.name}/{MANIFEST_NAME}" in wheel.members:
            raise IsaforgeError(
                f"{wheel.path} is a bundle already", "give the wheels that it was made from"
            )
    any_label = any(wheel.name.label for wheel in wheels)
    builds = [_audited(wheel, any_label, accepted, progress) for wheel in wheels]
    builds.sort(key=lambda build: build.level)
    for one, other in pairwise(builds):
        if one.level == other.level:
            raise IsaforgeError(
                f"{one} and {other} are both {level_name(one.level)} builds",
                "give one wheel for each level. Without a label a wheel has the level that its "
                "code needs: label each with the one it was built for (`isaforge wheel tag`)",
            )
    if len(builds) == 1:
        # It must not be refused where it ran before: AVX alone makes v3, yet Sandy Bridge has it.
        return builds
    return [replace(each, features=each.features | level_features(each.level)) for each in builds]


def system_needed(name: WheelName) -> tuple[str, tuple[int, int]]:
    """The kind of system that a wheel is for, and the oldest version of it that it accepts."""
    systems = []
    for tag in name.platform.split("."):
        if not (match := _PLATFORM.fullmatch(tag)):
            raise IsaforgeError(
                f"{name} is not a wheel for x86-64 alone",
                "publish it as it is: only x86-64 code has levels",
            )
        system, major, minor = match.groups(default="0")
        systems.append((system, glibc_of(tag) or (int(major), int(minor))))
    return min(systems)


def _have_a_file_in_common(wheels: Sequence[Wheel]) -> bool:
    """Builds of one source do, even if they are published under two names."""
    common = set.intersection(*({*map(_neutral, wheel.members)} for wheel in wheels))
    return any(not path.startswith(DIST_INFO) for path in common)


def _require_same(wheels: Sequence[Wheel], what: str, key: Callable[[WheelName], object]) -> None:
    if len({key(wheel.name) for wheel in wheels}) > 1:
        listed = "".join(f"\n  {wheel.path} ({key(wheel.name)})" for wheel in wheels)
        raise IsaforgeError(
            f"these wheels are of different {what}:{listed}",
            "make one bundle for each project, release, Python and platform",
        )


def _audited(
    wheel: Wheel, hold_to_claim: bool, accepted: Sequence[Accepted], progress: Progress
) -> LevelBuild:
    """Beside labelled wheels a plain one claims v1. Where none has a label, the code decides."""
    whole = audit_artifact(wheel.path, progress=progress)
    check = check_level(wheel.path, level_covering(whole.claim.features), accepted)
    if hold_to_claim:
        check.require()
    binaries = {
        _neutral(binary.path): binary
        for binary in whole.binaries
        if binary.architecture == X86_64 and binary.linkage.role != "object"
    }
    if not binaries:
        raise IsaforgeError(f"{wheel.path} holds no x86-64 code", "publish it as it is")
    features = whole.claim.features | check.audit.requires
    if unknown := features - BITS.keys():
        raise IsaforgeError(
            f"{wheel.path} requires {display(unknown)}, for which the loader has no check",
            "build it for a level, not with -march=native",
        )
    files = {_neutral(path): member for path, member in wheel.members.items()}
    if odd := binaries.keys() - files.keys():
        raise IsaforgeError(
            f"{wheel.path}: {min(odd)} has a name that cannot be bundled", "rename it"
        )
    return LevelBuild(
        wheel, level_covering(features), features, files, binaries, check.audit.unanalysed
    )


def _neutral(path: str) -> str:
    """A member's path without the wheel's name, and as installed if it can be imported."""
    path = re.sub(r"^[^/]+\.data/(purelib|platlib)/", "", path)
    return re.sub(r"^[^/]+-[^/]+(\.dist-info/|\.data/)", r"\1", path)
