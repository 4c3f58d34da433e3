"""Auditing files, folders and environments."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from isaforge.artifacts.model import Source, Tree, Unreadable
from isaforge.artifacts.sources import find_sources, source_at
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.accepted import Accepted
from isaforge.audit.scan.reader import ArtifactReader, Scanned
from isaforge.audit.scan.scanner import Scanner
from isaforge.audit.usage.assembly import assemble, together
from isaforge.base.errors import IsaforgeError
from isaforge.base.pool import WorkerPool, core_count, map_ahead
from isaforge.base.progress import SILENT, Progress
from isaforge.binary.decoding.backend import slow_path_warning
from isaforge.isa.cpu import Cpu

__all__ = [
    "PathLike",
    "Paths",
    "Unreadable",
    "audit_artifact",
    "audit_paths",
    "audit_together",
    "joined",
    "path_list",
    "scan_artifact",
]

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
Result = ArtifactAudit | Unreadable

_Item = TypeVar("_Item")
_Audited = TypeVar("_Audited")

_AHEAD_PER_CORE = 128
"""How many artifacts may be done early while a large one holds up the results."""


def audit_artifact(
    path: PathLike, *, cache: bool = True, jobs: int | None = None, progress: Progress = SILENT
) -> ArtifactAudit:
    """Audit one wheel, conda package, binary or folder. Raises if it cannot be read."""
    return assemble(*scan_artifact(Path(path), (), cache=cache, jobs=jobs, progress=progress))


def audit_paths(
    paths: Paths,
    *,
    cache: bool = True,
    jobs: int | None = None,
    progress: Progress = SILENT,
    only_for: Sequence[Cpu] | None = None,
) -> Iterator[ArtifactAudit | Unreadable]:
    """Audit every artifact at `paths`, in order.

    An environment gives one for each package, judged by what the others load and call.
    `only_for` saves the work that those CPUs' verdicts do not need; any other CPU's is `unsure`.
    """
    given = path_list(paths)
    sources = [source for path in given for source in _sources_at(path)]
    description = f"Auditing {given[0]}" if len(given) == 1 else f"Auditing {len(given)} paths"

    def audit(reader: ArtifactReader, found: tuple[Source | Unreadable, bool]) -> Result | None:
        source, is_remainder = found
        if isinstance(source, Unreadable):
            return source
        path = source.artifact.path if isinstance(source, Tree) else source
        result = _assembled(path, lambda: reader.scan(source), only_for)
        is_empty = isinstance(result, ArtifactAudit) and not (result.binaries or result.gaps)
        return None if is_remainder and is_empty else result

    scanner = Scanner(jobs or core_count(), (), cache=cache, cpus=only_for)
    with closing(_each(audit, sources, scanner, description, progress)) as results:
        yield from _by_environment(filter(None, results))


def audit_together(
    packages: Sequence[tuple[Path | None, str | None]], cpus: Sequence[Cpu], progress: Progress
) -> list[Result]:
    """Audit packages, each given by its path and digest, as one environment for `cpus` alone."""

    def audit(reader: ArtifactReader, package: tuple[Path | None, str | None]) -> Result:
        path, sha256 = package
        return _assembled(path or str(sha256), lambda: reader.scan_package(path, sha256), cpus)

    scanner = Scanner(core_count(), (), cache=True, cpus=cpus)
    return joined(list(_each(audit, packages, scanner, "Auditing packages", progress)))


def joined(results: Sequence[Result]) -> list[Result]:
    """`results`, with the audits among them judged as one environment."""
    audits = iter(together([each for each in results if isinstance(each, ArtifactAudit)]))
    return [next(audits) if isinstance(each, ArtifactAudit) else each for each in results]


def path_list(paths: Paths) -> list[Path]:
    """A lone string is one path, where iterating it would give a path for each character."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def scan_artifact(
    path: Path, accepted: Sequence[Accepted], *, cache: bool, jobs: int | None, progress: Progress
) -> Scanned:
    """The verdicts on one artifact's members, leaving out the `accepted` symbols."""
    _warn_if_slow(progress)
    with Scanner(jobs or core_count(), accepted, cache=cache) as scanner:
        try:
            return ArtifactReader(scanner, progress).scan(source_at(path))
        except OSError as error:
            raise Unreadable.because(path, error).as_error() from error


def _each(
    audit: Callable[[ArtifactReader, _Item], _Audited],
    items: Sequence[_Item],
    scanner: Scanner,
    description: str,
    progress: Progress,
) -> Generator[_Audited]:
    """Audit several artifacts at once, and give the results in order."""
    _warn_if_slow(progress)
    # One artifact shows its progress in bytes, and many by their count.
    each_one, overall = (progress, SILENT) if len(items) == 1 else (SILENT, progress)
    reader = ArtifactReader(scanner, each_one)
    with (
        WorkerPool(scanner.jobs) as readers,
        scanner,
        overall.task(description, len(items)) as advance,
    ):

        def counted(item: _Item) -> _Audited:
            result = audit(reader, item)
            advance(1)
            return result

        yield from map_ahead(readers, counted, items, scanner.jobs * _AHEAD_PER_CORE)


def _sources_at(path: Path) -> Iterator[tuple[Source | Unreadable, bool]]:
    """Each with whether it only stands for the files left over beside a folder's packages."""
    for index, source in enumerate(find_sources(path)):
        yield source, index > 0 and isinstance(source, Tree) and source.artifact.kind == "folder"


def _assembled(path: Path | str, scan: Callable[[], Scanned], cpus: Sequence[Cpu] | None) -> Result:
    try:
        return replace(assemble(*scan()), only_for=tuple(cpu.features for cpu in cpus or ()))
    except (IsaforgeError, OSError) as error:
        return Unreadable.because(path, error)


def _by_environment(results: Iterable[Result]) -> Iterator[Result]:
    """Hold back an environment's packages until all are there, and judge them together."""
    current = None

    def environment_of(result: Result) -> str | None:
        nonlocal current
        current = result.environment if isinstance(result, ArtifactAudit) else current
        return current

    for environment, group in groupby(results, environment_of):
        yield from (joined([*group]) if environment else group)  # noqa: B031


def _warn_if_slow(progress: Progress) -> None:
    if warning := slow_path_warning():
        progress.warn(warning)
