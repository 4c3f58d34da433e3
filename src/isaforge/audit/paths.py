"""Auditing files, folders and environments."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from isaforge.artifacts.model import Artifact, Contents, Source, Tree, Unreadable
from isaforge.artifacts.sources import find_sources, open_source, source_at
from isaforge.audit.artifact import ArtifactAudit, Gap, Scan, assemble
from isaforge.audit.checks.accepted import Accepted
from isaforge.audit.scan import cache as verdicts
from isaforge.audit.scan.scanner import Scanner
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import sha256_of
from isaforge.base.pool import WorkerPool, core_count, map_ahead
from isaforge.base.progress import SILENT, Progress
from isaforge.binary.decoding.backend import slow_path_warning

__all__ = [
    "PathLike",
    "Paths",
    "Unreadable",
    "audit_artifact",
    "audit_paths",
    "path_list",
    "scan_artifact",
]

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

_AHEAD_PER_CORE = 32
"""How many artifacts may be done early while a large one holds up the results."""


def audit_artifact(
    path: PathLike, *, cache: bool = True, jobs: int | None = None, progress: Progress = SILENT
) -> ArtifactAudit:
    """Audit one wheel, conda package, binary or folder. Raises if it cannot be read."""
    artifact, scan = scan_artifact(Path(path), (), cache=cache, jobs=jobs, progress=progress)
    return assemble(artifact, scan)


def audit_paths(
    paths: Paths,
    *,
    cache: bool = True,
    jobs: int | None = None,
    progress: Progress = SILENT,
) -> Iterator[ArtifactAudit | Unreadable]:
    """Audit every artifact at `paths`, in order: an environment gives one for each package."""
    _warn_if_slow(progress)
    given = path_list(paths)
    found = [(path, source) for path in given for source in find_sources(path)]
    description = f"Auditing {given[0]}" if len(given) == 1 else f"Auditing {len(given)} paths"
    jobs = jobs or core_count()
    # One artifact shows its progress in bytes, and many by their count.
    each_one, overall = (progress, SILENT) if len(found) == 1 else (SILENT, progress)
    with (
        WorkerPool(jobs) as readers,
        Scanner(jobs, (), cache=cache) as scanner,
        overall.task(description, len(found)) as advance,
    ):
        reader = _Auditor(scanner, (), cache, each_one)

        def audit(source: Source | Unreadable) -> ArtifactAudit | Unreadable:
            result = reader.audit(source)
            advance(1)
            return result

        sources = (source for _, source in found)
        results = map_ahead(readers, audit, sources, jobs * _AHEAD_PER_CORE)
        previous = None
        with closing(results):
            for (path, _), result in zip(found, results, strict=True):
                if not (path is previous and _is_empty_remainder(result)):
                    yield result
                previous = path


def path_list(paths: Paths) -> list[Path]:
    """A lone string is one path, where iterating it would give a path for each character."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def scan_artifact(
    path: Path, accepted: Sequence[Accepted], *, cache: bool, jobs: int | None, progress: Progress
) -> tuple[Artifact, Scan]:
    """The verdicts on one artifact's members, leaving out the `accepted` symbols."""
    _warn_if_slow(progress)
    with Scanner(jobs or core_count(), accepted, cache=cache) as scanner:
        try:
            return _Auditor(scanner, accepted, cache, progress).scan(source_at(path))
        except OSError as error:
            raise Unreadable.because(path, error).as_error() from error


@dataclass(frozen=True)
class _Auditor:
    scanner: Scanner
    accepted: Sequence[Accepted]
    use_cache: bool
    progress: Progress

    def audit(self, source: Source | Unreadable) -> ArtifactAudit | Unreadable:
        if isinstance(source, Unreadable):
            return source
        try:
            artifact, scan = self.scan(source)
        except (IsaforgeError, OSError) as error:
            return Unreadable.because(
                source.artifact.path if isinstance(source, Tree) else source, error
            )
        return assemble(artifact, scan)

    def scan(self, source: Source) -> tuple[Artifact, Scan]:
        with open_source(source) as contents:
            artifact = contents.artifact
            if self.use_cache and isinstance(source, Path) and artifact.kind != "binary":
                scan = self._remembered(source, lambda: self._scan(contents))
            else:
                scan = self._scan(contents)
        if artifact.kind == "binary" and not scan.binaries:
            raise _no_binary(artifact.path, scan.gaps)
        if isinstance(source, Tree) and source.editable:
            reason = "the source of an editable install; audit that folder too"
            scan = replace(scan, gaps=[*scan.gaps, Gap(source.editable, "unknown", reason)])
        return artifact, scan

    def _scan(self, contents: Contents) -> Scan:
        description = f"Auditing {Path(contents.artifact.path).absolute().name}"
        with self.progress.task(description, contents.size, in_bytes=True) as advance:
            return self.scanner.scan(contents, advance)

    def _remembered(self, archive: Path, work: Callable[[], Scan]) -> Scan:
        symbols = [(each.file, each.symbol) for each in self.accepted if each.symbol]
        key = verdicts.cache_key(sha256_of(archive), symbols)
        if stored := verdicts.load(key, Scan):
            return stored
        scan = work()
        if not any(gap.kind == "damaged" for gap in scan.gaps):
            verdicts.store(key, scan)
        return scan


def _warn_if_slow(progress: Progress) -> None:
    if warning := slow_path_warning():
        progress.warn(warning)


def _is_empty_remainder(result: ArtifactAudit | Unreadable) -> bool:
    """Whether it stands for the files left over beside a folder's packages, and has no code."""
    if isinstance(result, Unreadable):
        return False
    return result.kind == "folder" and not result.binaries and not result.gaps


def _no_binary(path: str, gaps: Sequence[Gap]) -> IsaforgeError:
    if not gaps:
        return IsaforgeError(
            f"{path} is not a wheel, a conda package, or an ELF, PE or Mach-O binary",
            "for an sdist or a list of requirements, audit what is built or installed from it;"
            " unpack any other archive, and audit the folder",
        )
    remedies = {
        "damaged": "get the file again",
        "packed": "unpack it first",
        "static": "audit the program or library that is linked with it",
        "unknown": "get the file again, if it is meant for x86-64",
    }
    return IsaforgeError(f"{path}: {gaps[0].reason}", remedies[gaps[0].kind])
