"""What is worth a warning in a set of builds that have each passed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from itertools import product
from pathlib import Path

from isaforge.artifacts.platform_tags import glibc_of
from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.artifact import ArtifactAudit, code_digests
from isaforge.audit.checks.level import LevelCheck
from isaforge.builder.release import OutputFolder
from isaforge.builder.results import Built
from isaforge.isa.features import LEVELS
from isaforge.levels.identical import identical_builds
from isaforge.levels.names import wheel_label
from isaforge.spec.matrix import KIND_NAMES, Job, package_file
from isaforge.spec.model import Spec

_OLD_GLIBC = 28
"""The last glibc 2.x that the long-lived systems of v1 and v2 machines have."""


def review(
    spec: Spec, output: OutputFolder, done: Sequence[tuple[Built, LevelCheck]], current: Set[Job]
) -> Iterator[str]:
    """`current` are the jobs whose last build, in this run or before, is of today's source."""
    for built, check in done:
        yield from check.cautions
        # The audit leaves out the files that the spec accepts.
        if not (check.audit.binaries or check.audit.gaps or spec.accept):
            yield f"{spec.name} holds no compiled code, so its levels are all the same"
        if spec.test and not built.test_run.tested:
            yield f"{built.job} is untested: {built.test_run.reason}"
    # An exception that v1 needs is rightly unused at v3.
    for accepted in spec.accept:
        if all(accepted in check.stale for _, check in done):
            yield f"the exception for {accepted} is stale: none of these builds needs it"
    if 1 not in spec.levels:
        yield "the spec has no v1, so an old or unknown CPU can install nothing"
    builds = [built for built, _ in done]
    yield from _left_behind(spec, output, builds, current)
    yield from _same_code(done)
    yield from _new_glibc(spec, builds)
    if len({built.path.name for built in builds}) < len(builds):
        yield "several Pythons give the same wheel; `abi3: true` under build makes it only once"


def _left_behind(
    spec: Spec, output: OutputFolder, builds: Sequence[Built], current: Set[Job]
) -> Iterator[str]:
    """Installers would go on choosing an earlier build of another level, with all its faults."""
    for built, level in product(builds, LEVELS):
        job = replace(built.job, level=level)
        wheel = WheelName.of(built.path)
        name = str(wheel.with_label(wheel_label(level))) if wheel else package_file(spec, job)
        earlier = output.place_of(Path(name))
        if job in current or not earlier.exists():
            continue
        if level in spec.levels:
            yield f"{earlier} may be of an earlier source or spec; build v{level} too"
        else:
            yield (
                f"the spec has no v{level}, but installers still find {earlier};"
                " delete it and run the command again"
            )


def _same_code(done: Sequence[tuple[Built, LevelCheck]]) -> Iterator[str]:
    """Two neighbouring levels may well compile alike; all of them seldom do."""
    audits: dict[Job, list[ArtifactAudit]] = defaultdict(list)
    for built, check in done:
        audits[replace(built.job, level=1)].append(check.audit)
    for job, levels in audits.items():
        if 0 < len(list(identical_builds(levels, code_digests))) == len(levels) - 1:
            yield (
                f"every level's {KIND_NAMES[job.kind]} has the same code:"
                " either the level never reached the compiler, or it gains nothing here"
            )


def _new_glibc(spec: Spec, builds: Sequence[Built]) -> Iterator[str]:
    for built in builds:
        _, minor = glibc_of(built.platform) or (2, 0)
        if not spec.glibc and minor > _OLD_GLIBC:
            yield (
                f"the wheels need glibc 2.{minor}, which the systems of many old CPUs lack;"
                ' `glibc: "2.17"` in the spec lowers that'
            )
