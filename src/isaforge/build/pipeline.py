"""`build`: compile each job, hold it to its level, test it, and only then publish them all."""

from __future__ import annotations

import re
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from isaforge.artifacts.claims import conda_claim
from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.gate import GateError, GateResult, check_gate
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import sha256_of
from isaforge.base.locking import locked
from isaforge.base.progress import SILENT, Progress
from isaforge.build.conda_builders import build_package
from isaforge.build.matrix import Job, Kind, jobs_of
from isaforge.build.merge import find_parts
from isaforge.build.release import SUBDIR, Layout, release
from isaforge.build.results import BuildResult, Built, Trial
from isaforge.build.review import review
from isaforge.build.shelf import Slot, slot_for
from isaforge.build.source import copy_source, tree_digest
from isaforge.build.spec import Spec
from isaforge.build.trials import best_trial, run_trial
from isaforge.build.wheel_builder import build_wheel
from isaforge.build.workshop import Workshop
from isaforge.conda.package import read_index
from isaforge.isa.flag_scan import scan_text, scan_tree
from isaforge.isa.host import host_is_x86_64
from isaforge.wheels.bundle import BundleOptions, bundle_wheels
from isaforge.wheels.labels import label_wheel

_FLAGS_SHOWN = 5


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


def build(
    spec: Spec, folder: Path, options: BuildOptions | None = None, progress: Progress = SILENT
) -> BuildResult:
    """Raises GateError or FailedTestsError for a finding. Nothing is published then."""
    options, layout = options or BuildOptions(), Layout(folder)
    if spec.pythons and options.pythons:
        spec = replace(spec, pythons=tuple(dict.fromkeys(options.pythons)))
    jobs = _chosen_jobs(spec, options)
    parts = find_parts(spec, jobs, options.merge) if options.merge else {}
    if not parts and any(job.kind == "conda" for job in jobs):
        _require_plain_tmpdir()
    with tempfile.TemporaryDirectory(prefix="isaforge-", ignore_cleanup_errors=True) as scratch:
        shop = Workshop(spec, Path(scratch).resolve(), layout.logs, progress)
        copy_source(spec.source, shop.source, [spec.file, *layout.folders], progress)
        with locked(layout.state / "lock", progress):
            slots = _slots(shop, parts, options.builder, layout)
            progress.note(f"{spec.name} {spec.version}: the logs are in {layout.logs}")
            done = list(_run_jobs(shop, [slots[job] for job in jobs], parts, options.builder))
            current = {job for job, slot in slots.items() if slot.artifact}
            builds = [built for built, _ in done]
            bundles, cautions = _bundles(shop, builds) if options.bundle else ([], [])
            files = {layout.place_of(built.path): built.path for built in builds}
            files |= {layout.bundle / wheel.name: wheel for wheel in bundles}
            cautions += release(spec, layout, files, force=options.force)
    kinds = {job.kind for job in jobs}
    return BuildResult(
        spec.name,
        spec.version,
        tuple(replace(built, path=layout.place_of(built.path)) for built in builds),
        channel=layout.channel if "conda" in kinds else None,
        wheels=layout.wheels if "wheel" in kinds else None,
        bundles=tuple(layout.bundle / wheel.name for wheel in bundles),
        logs=layout.logs,
        warnings=tuple(dict.fromkeys([*review(spec, layout, done, current), *cautions])),
    )


def _chosen_jobs(spec: Spec, options: BuildOptions) -> list[Job]:
    if sys.platform != "linux" or not host_is_x86_64():
        remedy = "use `isaforge generate`, whose recipes build on every platform"
        raise IsaforgeError("isaforge builds only on x86-64 Linux", remedy)
    if others := set(options.levels) - set(spec.levels):
        message = f"{spec.file} has no level v{min(others)}"
        raise IsaforgeError(message, "add it to the spec's levels")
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
    shop: Workshop, parts: Mapping[Job, Path], builder: str, layout: Layout
) -> dict[Job, Slot]:
    """A place for every job of the spec, chosen for this run or not."""
    source, shelf = tree_digest(shop.source), layout.state / "builds"
    slots = {}
    for job in jobs_of(shop.spec):
        tool = builder if job.kind == "conda" else "pip"
        maker = sha256_of(parts[job]) if job in parts else tool
        slots[job] = slot_for(shelf, shop.spec, job, source, maker)
    return slots


def _run_jobs(
    shop: Workshop, slots: Sequence[Slot], parts: Mapping[Job, Path], builder: str
) -> Iterator[tuple[Built, GateResult]]:
    for number, slot in enumerate(slots, start=1):
        step, job, artifact = f"[{number}/{len(slots)}]", slot.job, slot.artifact
        reused = bool(artifact or parts)
        if artifact:
            shop.progress.note(f"{step} {job} is already built")
        else:
            doing = f"Taking {parts[job]} as {job}" if parts else f"Building {job}"
            with shop.progress.task(f"{step} {doing}"), shop.bench() as bench:
                artifact = slot.keep(_make(shop, job, parts.get(job), builder, bench))
        gate = _gated(shop, job, artifact)
        platform = SUBDIR if job.kind == "conda" else WheelName.parse(artifact.name).platform
        trial = _tried(shop, slot, artifact, step)
        yield Built(job, artifact, platform, gate.audit.requires, trial, reused), gate


def _make(shop: Workshop, job: Job, part: Path | None, builder: str, bench: Path) -> Path:
    if job.kind == "conda":
        return part or build_package(shop, job, builder, bench)
    return label_wheel(part, job.level, bench) if part else build_wheel(shop, job, bench)


def _gated(shop: Workshop, job: Job, artifact: Path) -> GateResult:
    spec = shop.spec
    gate = check_gate(artifact, job.level, spec.accept)
    if not gate.audit.files:
        remedy = f"see in {shop.logs} why; a script must install into $PREFIX"
        raise IsaforgeError(f"the build of {job} installed no files", remedy)
    if job.kind == "conda":
        _require_gate(artifact, job.level)
    if gate.passed:
        return gate
    in_spec = scan_text(spec.file.read_text(errors="replace"), str(spec.file))
    flags = [*in_spec, *scan_tree(shop.source)][:_FLAGS_SHOWN]
    raise GateError("\n  ".join([gate.message, *map(str, flags)]), gate.remedy)


def _require_gate(package: Path, level: int) -> None:
    claimed = conda_claim(read_index(package).get("depends", ())).level
    if claimed != level:
        message = f"{package.name} is gated at v{claimed}, so the wrong CPUs would get it"
        raise GateError(message, "build it from this spec's recipe, with no gate in requirements")


def _tried(shop: Workshop, slot: Slot, artifact: Path, step: str) -> Trial:
    best = best_trial(shop.spec, slot.job.level)
    marker = slot.passed_marker(shop.spec.test, best)
    if not best.tested or marker.exists():
        return best
    where = f"an emulated {best.cpu}" if best.emulated else "this machine"
    with shop.progress.task(f"{step} Testing {slot.job} on {where}"), shop.bench() as bench:
        trial = run_trial(shop, slot.job, artifact, bench)
    if trial.tested:
        marker.touch()
    return trial


def _bundles(shop: Workshop, builds: Sequence[Built]) -> tuple[list[Path], list[str]]:
    options = BundleOptions(accepted=shop.spec.accept)
    wheels: list[Path] = []
    warnings: list[str] = []
    for python in shop.spec.pythons:
        own = [each.path for each in builds if each.job == Job("wheel", each.job.level, python)]
        bundle = bundle_wheels(own, shop.scratch / f"bundle-{python}", options, shop.progress)
        wheels += bundle.wheels
        warnings += bundle.warnings
    return list({wheel.name: wheel for wheel in wheels}.values()), warnings
