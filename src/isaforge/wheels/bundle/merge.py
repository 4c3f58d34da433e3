"""Merging the per-level wheels of a release into one ordinary wheel, which chooses at import."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from posixpath import dirname

from packaging.utils import InvalidName, canonicalize_name
from packaging.version import Version

from isaforge.artifacts.bundle import MANIFEST_NAME, BundledBuild, manifest_text
from isaforge.artifacts.metadata import Metadata, wheel_file
from isaforge.artifacts.wheel import open_wheel
from isaforge.artifacts.wheel_files import ZipEntry, write_wheel
from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.checks.level import Accepted
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import replacing
from isaforge.base.progress import SILENT, Progress
from isaforge.base.scratch import scratch_folder
from isaforge.isa.features import level_name
from isaforge.levels.names import pin_name
from isaforge.wheels.bundle.builds import DATA, DIST_INFO, LevelBuild, read_builds, system_needed
from isaforge.wheels.bundle.layout import BundleLayout
from isaforge.wheels.bundle.loader import entrances, loader_files, with_guards, with_stubs
from isaforge.wheels.bundle.relink import relinked
from isaforge.wheels.bundle.shared_files import choose_base, differences, listed, shared_files

PYPI_SIZE_LIMIT = 100 << 20
"""PyPI's limit on one file, unless a project has been granted more."""

_METADATA, _MANIFEST = f"{DIST_INFO}METADATA", DIST_INFO + MANIFEST_NAME
_LICENCE = re.compile(rf"{re.escape(DIST_INFO)}(licen[cs]e|copying|notice|authors)", re.IGNORECASE)

_Files = Mapping[str, ZipEntry]


@dataclass(frozen=True)
class BundleOptions:
    split: bool = False
    """Make a front wheel, which requires one runtime wheel for each level."""
    python_from: str | None = None
    """The level, path or project of the wheel whose Python files, data and metadata are kept."""
    name: str | None = None
    """The project's name, if it is not to be that of the wheel whose metadata is kept."""
    accepted: Sequence[Accepted] = ()


@dataclass(frozen=True)
class BundleResult:
    wheels: tuple[Path, ...]
    """The bundle, or the front wheel and then the runtime wheels."""
    builds: tuple[BundledBuild, ...]
    sources: tuple[Path, ...]
    """The wheel that each build came from."""
    warnings: tuple[str, ...]


def bundle_wheels(
    wheels: Sequence[Path],
    folder: Path,
    options: BundleOptions = BundleOptions(),
    progress: Progress = SILENT,
) -> BundleResult:
    """Write the bundle of `wheels` into `folder`. After an error nothing has been written."""
    with ExitStack() as stack:
        opened = [stack.enter_context(open_wheel(path, verify=True)) for path in wheels]
        builds = read_builds(opened, options.accepted, progress)
        base = choose_base(builds, options.python_from)
        name = _bundle_name(base, builds, options.name)

        files = shared_files(base, builds)
        guards = entrances(files, builds[0])
        guarded = [f"{package}/" for package in map(dirname, guards) if package]
        layout = BundleLayout(builds, files, guarded, split=options.split)
        manifest = tuple(_manifest_entry(build, layout) for build in builds)

        scratch = stack.enter_context(scratch_folder())
        files = with_stubs(with_guards(files, name, guards), name, layout.binaries)
        files |= loader_files(name, builds)
        files |= {binary.path: relinked(binary, scratch) for binary in layout.binaries}
        files[_MANIFEST] = ZipEntry.of(manifest_text(manifest))
        files[_METADATA] = _metadata(base, options.name)

        parts = _split(name, files, manifest, layout) if options.split else {name: files}
        written = _write(parts, folder)
    warnings = (
        *_content_warnings(base, builds, layout),
        *_needless_builds(builds, manifest),
        *_upload_warnings(name, builds, written),
    )
    return BundleResult(written, manifest, tuple(build.wheel.path for build in builds), warnings)


def _bundle_name(base: LevelBuild, builds: Sequence[LevelBuild], project: str | None) -> WheelName:
    """Its platform is that of the build which needs the newest system."""
    try:
        canonical = canonicalize_name(project, validate=True) if project else base.wheel.name.name
    except InvalidName:
        raise IsaforgeError(
            f"{project!r} cannot be a project's name", "use letters, digits and hyphens"
        ) from None
    platform = max((build.wheel.name for build in builds), key=system_needed).platform
    distribution = canonical.replace("-", "_")
    return replace(base.wheel.name, distribution=distribution, platform=platform, label=None)


def _metadata(base: LevelBuild, project: str | None) -> ZipEntry:
    original = Metadata.parse(base.files[_METADATA].read())
    metadata = original.with_content_type()
    if project:
        metadata = metadata.renamed(base.wheel.name.name, project)
    return base.files[_METADATA] if metadata == original else ZipEntry.of(bytes(metadata))


def _manifest_entry(build: LevelBuild, layout: BundleLayout) -> BundledBuild:
    paths = (binary.path for binary in layout.binaries if build.level in binary.levels)
    return BundledBuild(build.level, build.features, tuple(paths))


def _split(
    name: WheelName, files: _Files, manifest: Sequence[BundledBuild], layout: BundleLayout
) -> dict[WheelName, _Files]:
    """Move each renamed binary to the runtime wheel of the lowest build that uses it."""
    if len(manifest) == 1:
        raise IsaforgeError("one wheel cannot be split by level", "leave out --split")
    front, metadata = dict(files), Metadata.parse(files[_METADATA].read())
    licences = {path: member for path, member in files.items() if _LICENCE.match(path)}
    runtimes = {}
    for build in manifest:
        project = pin_name(name.name, build.level)
        summary = f"The {level_name(build.level)} binaries of {name.name}, which requires them."
        own = [each for each in layout.binaries if each.renamed and each.levels[0] == build.level]
        runtimes[replace(name, distribution=project.replace("-", "_"))] = {
            **{binary.path: front.pop(binary.path) for binary in own},
            **licences,
            _METADATA: ZipEntry.of(bytes(metadata.of_part(project, summary))),
            _MANIFEST: ZipEntry.of(manifest_text([build])),
        }
    pins = (f"{runtime.name}=={name.version}" for runtime in runtimes)
    front[_METADATA] = ZipEntry.of(bytes(metadata.requiring(pins)))
    return {name: front, **runtimes}


def _write(wheels: Mapping[WheelName, _Files], folder: Path) -> tuple[Path, ...]:
    targets = {name: folder / str(name) for name in wheels}
    for target in targets.values():
        if target.exists() and not _is_bundle(target):
            raise IsaforgeError(
                f"the bundle would replace {target}, which is not a bundle",
                "write it to another folder with -o",
            )
    with ExitStack() as stack:
        for name, files in wheels.items():
            stem = f"{name.distribution}-{name.version}"
            members = {
                stem + path if path.startswith((DIST_INFO, DATA)) else path: member
                for path, member in files.items()
            }
            members[f"{stem}.dist-info/WHEEL"] = ZipEntry.of(wheel_file(name))
            write_wheel(stack.enter_context(replacing(targets[name])), f"{stem}.dist-info", members)
    return tuple(targets.values())


def _is_bundle(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(member.endswith(_MANIFEST) for member in archive.namelist())
    except zipfile.BadZipFile:
        return False


def _content_warnings(
    base: LevelBuild, builds: Iterable[LevelBuild], layout: BundleLayout
) -> Iterator[str]:
    for build in builds:
        if paths := differences(base, build):
            yield f"these files are as in {base}, not as in {build}:{listed(paths)}"
        yield from (f"{build}: not analysed: {each}" for each in build.unanalysed)
    if layout.dropped:
        yield f"left out, as unused copies of other libraries:{listed(layout.dropped)}"


def _needless_builds(
    builds: Sequence[LevelBuild], manifest: Sequence[BundledBuild]
) -> Iterator[str]:
    if len(builds) == 1 and not builds[0].features:
        yield f"{builds[0]} runs on every x86-64 CPU, so bundling it alone changes nothing"
    for (lower, below), (higher, above) in pairwise(zip(builds, manifest, strict=True)):
        if below.files == above.files:
            yield f"{higher} has the same binaries as {lower}: did its level reach the compiler?"


def _upload_warnings(
    name: WheelName, builds: Sequence[LevelBuild], written: Sequence[Path]
) -> Iterator[str]:
    lowest = builds[0]
    if system_needed(name) != system_needed(lowest.wheel.name):
        yield f"the bundle is for {name.platform}, so older systems lose {lowest}"
    if system_needed(name)[0] == "linux":
        yield "PyPI refuses the tag linux_x86_64: run `auditwheel repair` on each wheel first"
    if Version(name.version).local:
        yield f"PyPI refuses a local version such as {name.version}"
    remedy = "try --split" if len(written) == 1 < len(builds) else "ask PyPI to raise it"
    for path in written:
        if path.stat().st_size > PYPI_SIZE_LIMIT:
            yield f"{path.name} is over PyPI's default limit of 100 MiB: {remedy}"
