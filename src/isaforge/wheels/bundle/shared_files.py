"""The files that a bundle stores once: Python, data and metadata."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from posixpath import basename

from packaging.utils import canonicalize_name

from isaforge.artifacts.wheel_files import ZipEntry
from isaforge.base.errors import IsaforgeError
from isaforge.isa.features import level_name, level_named
from isaforge.wheels.bundle.builds import DIST_INFO, LevelBuild
from isaforge.wheels.bundle.links import Links
from isaforge.wheels.labels import VARIANT_FILE

# These describe one wheel, not the project.
_OF_THE_WHEEL = tuple(DIST_INFO + name for name in ("WHEEL", VARIANT_FILE, "DELVEWHEEL"))
_BILLS_OF_MATERIALS = f"{DIST_INFO}sboms/"
_MOST_LISTED = 12


def choose_base(builds: Sequence[LevelBuild], python_from: str | None) -> LevelBuild:
    """The build whose shared files are kept. Unless the user names it, all must have the same."""
    if python_from:
        base = _named(builds, python_from)
        for other in builds:
            _require_modules_of(base, other)
        return base
    for other in builds[1:]:
        if paths := differences(builds[0], other):
            raise IsaforgeError(
                f"{builds[0]} and {other} differ in more than their binaries:{listed(paths)}",
                "build every level from the same source, or say whose files to keep: "
                f"--python-from v{builds[0].level}",
            )
    return builds[0]


def shared_files(base: LevelBuild, builds: Sequence[LevelBuild]) -> dict[str, ZipEntry]:
    return _own(base) | dict(_bills_of_materials(builds))


def differences(one: LevelBuild, other: LevelBuild) -> list[str]:
    digests = [{(path, each.digest) for path, each in _own(b).items()} for b in (one, other)]
    return sorted({path for path, _ in digests[0] ^ digests[1]})


def listed(paths: Sequence[str]) -> str:
    more = [f"and {len(paths) - _MOST_LISTED} more"] if len(paths) > _MOST_LISTED else []
    return "".join(f"\n  {line}" for line in [*paths[:_MOST_LISTED], *more])


def _require_modules_of(base: LevelBuild, other: LevelBuild) -> None:
    """Python files that were written for one build may import any of its modules."""
    if not any(path.endswith(".py") for path in differences(base, other)):
        return
    wanted, present = ({*Links(build).modules.values()} for build in (base, other))
    if absent := sorted(wanted - present):
        raise IsaforgeError(
            f"{other} lacks modules that the Python files of {base} may import:{listed(absent)}",
            "build the same modules at every level, or keep the other wheel's Python files",
        )


def _own(build: LevelBuild) -> dict[str, ZipEntry]:
    return {
        path: member
        for path, member in build.files.items()
        if path not in build.binaries
        and path not in _OF_THE_WHEEL
        and not path.startswith(_BILLS_OF_MATERIALS)
    }


def _bills_of_materials(builds: Sequence[LevelBuild]) -> Iterator[tuple[str, ZipEntry]]:
    """Each lists its own build's libraries, so all are kept."""
    for build in builds:
        for path, member in build.files.items():
            if path.startswith(_BILLS_OF_MATERIALS):
                yield f"{_BILLS_OF_MATERIALS}{level_name(build.level)}.{basename(path)}", member


def _named(builds: Sequence[LevelBuild], word: str) -> LevelBuild:
    found = [
        build
        for build in builds
        if Path(word).resolve() == build.wheel.path.resolve()
        or word == build.wheel.path.name
        or canonicalize_name(word) == build.wheel.name.name
        or level_named(word) == build.level
    ]
    if len(found) != 1:
        choices = [f"v{build.level}: {build}" for build in builds]
        raise IsaforgeError(
            f"--python-from {word} names {len(found)} of these wheels:{listed(choices)}",
            "name one, by its level, path or project",
        )
    return found[0]
