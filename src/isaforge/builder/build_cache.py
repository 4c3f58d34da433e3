"""Finished builds, kept so that a later run goes on where this one stopped.

A build's folder is named by a digest of all that went into it, so a stale one is never found.
"""

from __future__ import annotations

import hashlib
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from isaforge import __version__
from isaforge.base.files import scratch_beside
from isaforge.base.scratch import clear_scratch
from isaforge.builder.results import Tested
from isaforge.spec.matrix import Job, narrowed
from isaforge.spec.model import Benchmark, Spec, SpecTests

_PASSED = ".passed-"


@dataclass(frozen=True)
class CacheEntry:
    """The place of one job's build."""

    job: Job
    folder: Path

    @property
    def artifact(self) -> Path | None:
        return next(self.folder.glob("[!.]*"), None)

    def keep(self, artifact: Path) -> Path:
        """Put a build here, in place of the job's earlier ones."""
        with scratch_beside(self.folder) as scratch:
            (scratch / "new").mkdir()
            shutil.copyfile(artifact, scratch / "new" / artifact.name)
            for earlier in self.folder.parent.glob(f"{self.job}.*"):
                shutil.rmtree(earlier)
            (scratch / "new").rename(self.folder)
        return self.folder / artifact.name

    def passed_marker(self, job: Job, tests: SpecTests, test_run: Tested) -> Path:
        """The file that exists once these tests have passed in this way."""
        return self.folder / (_PASSED + _digest(job, tests, test_run))


def cache_entry(cache: Path, spec: Spec, job: Job, *inputs: str) -> CacheEntry:
    """`inputs` are what else decides the build. Tests, exceptions and other jobs do not."""
    clear_scratch(cache)
    essence = replace(narrowed(spec, job), file=Path(), source=Path(), patches=())
    essence = replace(essence, test=SpecTests(), benchmark=Benchmark(), accept=())
    return CacheEntry(job, cache / f"{job}.{_digest(__version__, essence, inputs)}")


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
