"""Scanning one artifact, or recalling its scan."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from isaforge.artifacts.members import Member
from isaforge.artifacts.model import Artifact, Contents, Source, Tree
from isaforge.artifacts.sources import open_source, source_at
from isaforge.audit.artifact import Gap, Scan
from isaforge.audit.results import BinaryAudit
from isaforge.audit.scan import cache
from isaforge.audit.scan.passes import SKIPPED, answers_for, can_do_without, may_wait
from isaforge.audit.scan.scanner import Answers, Scanner
from isaforge.audit.usage.assembly import assemble
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import sha256_of
from isaforge.base.progress import Progress

Scanned = tuple[Artifact, Scan]


@dataclass(frozen=True)
class ArtifactReader:
    scanner: Scanner
    progress: Progress

    def scan(self, source: Source, sha256: str | None = None) -> Scanned:
        """`sha256` is that of the archive which `source` is, or was unpacked from."""
        with open_source(source) as contents:
            artifact = contents.artifact
            keys = self._keys(source, contents, sha256)
            if stored := cache.recall(keys, tuple[Artifact, Scan]):
                scan = stored[1]
            else:
                scan = self._scan(source, contents)
                if keys and not any(gap.kind == "damaged" for gap in scan.gaps):
                    cache.store(keys[-1], (artifact, scan))
        if artifact.kind == "binary" and not scan.binaries:
            raise _no_binary(artifact.path, scan.gaps)
        if isinstance(source, Tree) and source.editable:
            reason = "the source of an editable install; audit that folder too"
            scan = replace(scan, gaps=[*scan.gaps, Gap(source.editable, "unknown", reason)])
        return artifact, scan

    def scan_package(self, path: Path | None, sha256: str | None) -> Scanned:
        """One that was scanned before is known by its digest, and is not opened."""
        keys = cache.keys_for(sha256, self.scanner.cpus) if sha256 else []
        if stored := cache.recall(keys, tuple[Artifact, Scan]):
            artifact, scan = stored
            return replace(artifact, path=str(path or artifact.path)), scan
        if path is None:
            raise IsaforgeError(f"the package {sha256} is no longer in the cache", "try again")
        return self.scan(source_at(path), sha256)

    def _keys(self, source: Source, contents: Contents, sha256: str | None) -> list[str]:
        """A lone binary has none, since the scanner caches each file on the disk."""
        if not self.scanner.use_cache or contents.artifact.kind == "binary":
            return []
        identity = sha256 or (sha256_of(source) if isinstance(source, Path) else contents.stamp)
        if symbols := [(each.file, each.symbol) for each in self.scanner.accepted if each.symbol]:
            identity = cache.cache_key(str(identity), symbols)
        return cache.keys_for(str(identity), self.scanner.cpus)

    def _scan(self, source: Source, contents: Contents) -> Scan:
        scan, waiting = self._first_pass(contents)
        if waiting:
            scan = _updated(scan, dict.fromkeys(waiting, SKIPPED), [])
            if not can_do_without(assemble(contents.artifact, scan), self.scanner.cpus or ()):
                scan = self._again(source, scan, dict.fromkeys(waiting, ()))
        if not any(each.linkage.reports for each in scan.binaries.values()):
            return scan
        answers = answers_for(assemble(contents.artifact, scan))
        return self._again(source, scan, answers) if answers else scan

    def _first_pass(self, contents: Contents) -> tuple[Scan, list[str]]:
        """With CPUs given, it leaves out the builds that their verdict is unlikely to need."""
        waiting = []

        def due() -> Iterator[Member]:
            for member in contents.members:
                if self.scanner.cpus and may_wait(member):
                    waiting.append(member.name)
                else:
                    yield member

        description = f"Auditing {Path(contents.artifact.path).absolute().name}"
        with self.progress.task(description, contents.size, in_bytes=True) as advance:
            scan = self.scanner.scan(replace(contents, members=due()), advance, {})
        return replace(scan, files=scan.files + len(waiting)), waiting

    def _again(self, source: Source, scan: Scan, wanted: Answers) -> Scan:
        """`scan`, with the `wanted` members read afresh."""
        with open_source(source) as contents:
            members = (each for each in contents.members if each.name in wanted)
            more = self.scanner.scan(replace(contents, members=members), lambda _: None, wanted)
        return _updated(scan, more.binaries, more.gaps)


def _updated(scan: Scan, binaries: Mapping[str, BinaryAudit], gaps: Sequence[Gap]) -> Scan:
    damaged = {gap.file for gap in gaps}
    kept = {
        name: each for name, each in {**scan.binaries, **binaries}.items() if name not in damaged
    }
    return replace(scan, binaries=kept, gaps=[*scan.gaps, *gaps])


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
