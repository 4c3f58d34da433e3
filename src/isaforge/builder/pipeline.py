"""`build`: compile each job, hold it to its level, test it, and only then publish them all."""

from __future__ import annotations

import re
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.checks.level import LevelCheck
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import sha256_of
from isaforge.base.locking import locked
from isaforge.base.progress import SILENT, Progress
from isaforge.base.scratch import scratch_folder
from isaforge.builder.backends.conda import build_package
from isaforge.builder.backends.wheel import build_wheel
from isaforge.builder.build_cache import CacheEntry, cache_entry
from isaforge.builder.checks import checked
from isaforge.builder.context import BuildContext
from isaforge.builder.merge import find_parts
from isaforge.builder.release import SUBDIR, OutputFolder, release
from isaforge.builder.results import BuildResult, Built, Tested
from isaforge.builder.tests import best_test_run, run_tests
from isaforge.builder.timing.rounds import time_levels
from isaforge.builder.timing.warnings import speed_warnings
from isaforge.builder.warnings import review
from isaforge.isa.host import host_is_x86_64
from isaforge.spec.matrix import Job, Kind, jobs_of
from isaforge.spec.model import Spec
from isaforge.spec.patches import apply_patches
from isaforge.spec.pythons import minor_version
from isaforge.spec.source import copy_source, tree_digest
from isaforge.spec.versions import require_agreement
from isaforge.wheels.bundle import BundleOptions, bundle_wheels
from isaforge.wheels.labels import label_wheel


@dataclass(frozen=True)
class BuildOptions:
    only: Kind | None = None
    levels: tuple[int, ...] = ()
    """Those of the spec's levels to build now; all by default."""
    pythons: tuple[str, ...] = ()
    """In place of the spec's."""
    builder: str = "rattler-build"
    bundle: bool = False
    merge: tuple[Path, ...] = ()
    """Folders from which every build is taken, instead of being compiled."""
    force: bool = False
    benchmark: bool = True


def build(
    spec: Spec, folder: Path, options: BuildOptions | None = None, progress: Progress = SILENT
) -> BuildResult:
    """Raises LevelError or FailedTestsError for a finding. Nothing is published then."""
    options, output = options or BuildOptions(), OutputFolder(folder)
    if spec.pythons and options.pythons:
        spec = replace(spec, pythons=tuple(dict.fromkeys(options.pythons)))
    jobs = _chosen_jobs(spec, options)
    parts = find_parts(spec, jobs, options.merge) if options.merge else {}
    if not parts and any(job.kind == "conda" for job in jobs):
        _require_plain_tmpdir()
    with scratch_folder() as scratch:
        context = BuildContext(spec, scratch.resolve(), output.logs, progress)
        copy_source(spec.source, context.source, [spec.file, *output.folders], progress)
        apply_patches(spec.patches, context.source)
        require_agreement(spec, context.source)
        with locked(output.state / "lock", progress):
            entries = _slots(context, parts, options.builder, output)
            progress.note(f"{spec.name} {spec.version}: the logs are in {output.logs}")
            done = list(_run_jobs(context, [entries[job] for job in jobs], parts, options.builder))
            current = {job for job, entry in entries.items() if entry.artifact}
            builds = [built for built, _ in done]
            timings = time_levels(context, builds) if options.benchmark else ()
            bundles, cautions = _bundles(context, builds) if options.bundle else ([], [])
            # Where Pythons give wheels of one name, the oldest one's serves them all.
            by_age = sorted(builds, key=lambda built: -minor_version(built.job.python or "3.0"))
            files = {output.place_of(built.path): built.path for built in by_age}
            files |= {output.bundle / wheel.name: wheel for wheel in bundles}
            cautions += release(spec, output, files, force=options.force)
    cautions += speed_warnings(spec, builds, timings) if options.benchmark else []
    kinds = {job.kind for job in jobs}
    return BuildResult(
        spec.name,
        spec.version,
        tuple(replace(built, path=output.place_of(built.path)) for built in builds),
        channel=output.channel if "conda" in kinds else None,
        wheels=output.wheels if "wheel" in kinds else None,
        bundles=tuple(output.bundle / wheel.name for wheel in bundles),
        logs=output.logs,
        warnings=tuple(dict.fromkeys([*review(spec, output, done, current), *cautions])),
        timings=timings,
    )


def _chosen_jobs(spec: Spec, options: BuildOptions) -> list[Job]:
    if sys.platform != "linux" or not host_is_x86_64():
        remedy = "use `isaforge generate`, whose recipes build on every platform"
        raise IsaforgeError("isaforge builds only on x86-64 Linux", remedy)
    if others := set(options.levels) - set(spec.levels):
        message = f"{spec.file} has no level v{min(others)}"
        raise IsaforgeError(message, "add it to the spec's levels")
    oldest = min(spec.pythons, key=minor_version, default=None)
    if oldest and spec.python_min and minor_version(oldest) < minor_version(spec.python_min):
        message = f"{spec.name} needs Python {spec.python_min} or later, not {oldest}"
        raise IsaforgeError(message, f"leave {oldest} out of the spec's python, and of --python")
    jobs = [
        job
        for job in jobs_of(spec)
        if options.only in (None, job.kind) and job.level in (options.levels or spec.levels)
    ]
    wants_wheels = options.only == "wheel" or options.bundle
    if wants_wheels and not spec.makes_wheels:
        message = f"{spec.name} is not a Python project, so it has no wheels"
        raise IsaforgeError(message, "leave out --only wheel and --bundle")
    if options.pythons and not spec.pythons:
        raise IsaforgeError(f"{spec.name} is not a Python project", "leave out --python")
    if options.bundle and options.only == "conda":
        raise IsaforgeError("a bundle is made of wheels", "leave out --only conda or --bundle")
    return jobs


def _require_plain_tmpdir() -> None:
    """conda-forge's compilers get their paths in flags, which build tools split and expand."""
    folder = str(Path(tempfile.gettempdir()).resolve())
    if odd := re.search(r"""[\s"'`$\\]""", folder):
        message = f"conda's compilers cannot work in {folder}, whose path holds {odd[0]!r}"
        raise IsaforgeError(message, "set TMPDIR to another folder")


def _slots(
    context: BuildContext, parts: Mapping[Job, Path], builder: str, output: OutputFolder
) -> dict[Job, CacheEntry]:
    """A place for every job of the spec, chosen for this run or not."""
    source, cache = tree_digest(context.source), output.state / "builds"
    entries = {}
    for job in jobs_of(context.spec):
        tool = builder if job.kind == "conda" else "pip"
        maker = sha256_of(parts[job]) if job in parts else tool
        entries[job] = cache_entry(cache, context.spec, job, source, maker)
    return entries


def _run_jobs(
    context: BuildContext, entries: Sequence[CacheEntry], parts: Mapping[Job, Path], builder: str
) -> Iterator[tuple[Built, LevelCheck]]:
    lower: dict[Job, LevelCheck] = {}
    for number, entry in enumerate(entries, start=1):
        step, job, artifact = f"[{number}/{len(entries)}]", entry.job, entry.artifact
        reused = bool(artifact or parts)
        if artifact:
            context.progress.note(f"{step} {job} is already built")
        else:
            doing = f"Taking {parts[job]} as {job}" if parts else f"Building {job}"
            with context.progress.task(f"{step} {doing}"), context.step_folder() as work:
                artifact = entry.keep(_make(context, job, parts.get(job), builder, work))
        family = replace(job, level=1)
        check = lower[family] = checked(context, job, artifact, lower.get(family))
        platform = SUBDIR if job.kind == "conda" else WheelName.parse(artifact.name).platform
        test_run = _tested(context, entry, artifact, step)
        size = artifact.stat().st_size
        yield Built(job, artifact, platform, check.audit.requires, test_run, reused, size), check


def _make(context: BuildContext, job: Job, part: Path | None, builder: str, work: Path) -> Path:
    if job.kind == "conda":
        return part or build_package(context, job, builder, work)
    return label_wheel(part, job.level, work) if part else build_wheel(context, job, work)


def _tested(context: BuildContext, entry: CacheEntry, artifact: Path, step: str) -> Tested:
    """An abi3 build is tested with each Python that it serves."""
    spec, job = context.spec, entry.job
    pythons = filter(spec.is_abi3, spec.pythons) if spec.is_abi3(job.python) else [job.python]
    runs = [_tested_as(context, entry, replace(job, python=p), artifact, step) for p in pythons]
    return min(runs, key=lambda run: run.tested)


def _tested_as(
    context: BuildContext, entry: CacheEntry, job: Job, artifact: Path, step: str
) -> Tested:
    best = best_test_run(context.spec, job.level)
    marker = entry.passed_marker(job, context.spec.test, best)
    if not best.tested or marker.exists():
        return best
    with context.progress.task(f"{step} Testing {job} {best.where}"), context.step_folder() as work:
        test_run = run_tests(context, job, artifact, work)
    if test_run.tested:
        marker.touch()
    return test_run


def _bundles(context: BuildContext, builds: Sequence[Built]) -> tuple[list[Path], list[str]]:
    options = BundleOptions(accepted=context.spec.accept)
    wheels: list[Path] = []
    warnings: list[str] = []
    for python in context.spec.built_pythons:
        own = [each.path for each in builds if each.job == Job("wheel", each.job.level, python)]
        bundle = bundle_wheels(own, context.scratch / f"bundle-{python}", options, context.progress)
        wheels += bundle.wheels
        warnings += bundle.warnings
    return list({wheel.name: wheel for wheel in wheels}.values()), warnings
