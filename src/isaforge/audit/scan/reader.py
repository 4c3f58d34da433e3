"""Scanning one artifact, or recalling its scan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from isaforge.artifacts.model import Artifact, Contents, Source, Tree
from isaforge.artifacts.sources import open_source, source_at
from isaforge.audit.artifact import Gap, Scan
from isaforge.audit.scan import cache
from isaforge.audit.scan.scanner import Scanner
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
            if stored := _recalled(keys):
                scan = stored[1]
            else:
                scan = self._scan(contents)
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
        if sha256 and (stored := _recalled(cache.package_keys(sha256, self.scanner.cpus))):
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
        return cache.package_keys(str(identity), self.scanner.cpus)

    def _scan(self, contents: Contents) -> Scan:
        description = f"Auditing {Path(contents.artifact.path).absolute().name}"
        with self.progress.task(description, contents.size, in_bytes=True) as advance:
            return self.scanner.scan(contents, advance)


def _recalled(keys: Sequence[str]) -> Scanned | None:
    return next(filter(None, (cache.load(key, tuple[Artifact, Scan]) for key in keys)), None)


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
