"""Finding the release, trying the spec against its source, and only then writing."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from isaforge.base.download import NotFoundError, RemoteFile, download
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import sha256_of, write_file
from isaforge.base.progress import SILENT, Progress
from isaforge.base.scratch import scratch_folder
from isaforge.base.text import redact, sniff_encoding
from isaforge.spec import values
from isaforge.spec.bump.changes import Change, Revised, revised
from isaforge.spec.bump.upstream import archive_of, upstream_of
from isaforge.spec.detect.describe import describe
from isaforge.spec.detect.project import Project
from isaforge.spec.detect.version import conda_version
from isaforge.spec.model import RemoteSource, Spec
from isaforge.spec.patches import apply_patches
from isaforge.spec.reader import read_spec
from isaforge.spec.releases import is_public, keep_copy
from isaforge.spec.source import copy_source
from isaforge.spec.versions import agrees, same_version, version_of_source


@dataclass(frozen=True)
class Bump:
    file: Path
    name: str
    old_version: str
    version: str
    """The release to move to. It is the old one where none is due."""
    written: bool = False
    changes: tuple[Change, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def is_due(self) -> bool:
        return self.version != self.old_version


def bump(
    file: Path, version: str | None = None, *, check: bool = False, progress: Progress = SILENT
) -> Bump:
    """Move the spec to `version`, or to the newest release. With `check`, only find that."""
    spec = read_spec(file)
    if not isinstance(spec, Spec):
        message = f"{file} is a selector's spec, which has no release of its own"
        raise IsaforgeError(message, "build it again, and it takes what is published today")
    wanted = None if version is None else values.version(conda_version(version) or version)
    is_folder = isinstance(spec.source, Path) and spec.source.is_dir()
    target, archive = _checked_out(spec, wanted, progress) if is_folder else _released(spec, wanted)
    if same_version(target, spec.version) or (not wanted and _is_older(target, spec.version)):
        return Bump(file, spec.name, spec.version, spec.version)
    result = Bump(file, spec.name, spec.version, target)
    if check:
        return result
    edit = _write(spec, target, archive, progress)
    return replace(result, written=True, changes=edit.changes, warnings=edit.warnings)


def _checked_out(spec: Spec, wanted: str | None, progress: Progress) -> tuple[str, None]:
    """A folder holds one release, which its owner chooses."""
    assert isinstance(spec.source, Path)
    if wanted:
        return wanted, None
    if stated := version_of_source(spec, spec.source):
        return spec.version if agrees(spec.version, stated) else stated.version, None
    with scratch_folder() as scratch:
        copy_source(spec.source, scratch / "source", [spec.file])
        project = _project(spec, scratch / "source", progress)
    if not project or not project.version.strip("0."):
        raise IsaforgeError(f"{spec.source} does not state its version", _name_it(spec))
    return project.version, None


def _released(spec: Spec, wanted: str | None) -> tuple[str, RemoteFile]:
    upstream, present = upstream_of(spec), archive_of(spec.source)
    if wanted and same_version(wanted, spec.version):
        return wanted, present
    version = wanted or upstream.newest()
    if version and (release := upstream.release(version)):
        return release
    if upstream.sdists:
        message = f"the package index has no source of {spec.name} {wanted or 'in a final release'}"
        newest = upstream.newest()
        raise IsaforgeError(message, f"its newest is {newest}" if newest else _name_it(spec))
    if not upstream.address(spec.version):
        message = f"{redact(present.url)} does not name {spec.version}, so it leads to no other"
        raise IsaforgeError(message, "give the spec a source whose name has the version in it")
    raise IsaforgeError(f"nothing lists the releases beside {redact(present.url)}", _name_it(spec))


def _name_it(spec: Spec) -> str:
    return f"name the release: isaforge bump {shlex.quote(str(spec.file))} VERSION"


def _is_older(version: str, than: str) -> bool:
    try:
        return Version(version) < Version(than)
    except InvalidVersion:
        return False


def _write(spec: Spec, version: str, archive: RemoteFile | None, progress: Progress) -> Revised:
    source = _downloaded(spec, version, archive, progress) if archive else spec.source
    assert isinstance(source, Path)
    with scratch_folder() as scratch:
        tree = scratch / "new"
        copy_source(source, tree, [spec.file])
        new = _project(spec, tree, progress)
        old = _old_project(spec, scratch / "old", progress) if archive else None
        apply_patches(spec.patches, tree)
        if (stated := version_of_source(spec, tree)) and not agrees(version, stated):
            message = f"{source} is not version {version}: {stated.origin} says {stated.version}"
            raise IsaforgeError(
                message, f"ask for {stated.version}, or get the source of {version}"
            )
        missing = tuple(_missing_files(spec, tree))
    data = spec.file.read_bytes()
    encoding = sniff_encoding(data)
    place = _place(spec, archive, source) if archive else {}
    if "path" in place:
        keep_copy(source, (spec.file.parent / place["path"]).parent)
    edit = revised(spec, data.decode(encoding, "surrogateescape"), version, place, old, new)
    write_file(spec.file, edit.text.encode(encoding, "surrogateescape"))
    return replace(edit, warnings=edit.warnings + missing)


def _downloaded(spec: Spec, version: str, archive: RemoteFile, progress: Progress) -> Path:
    try:
        return download(archive, progress=progress)
    except NotFoundError as error:
        message = f"{spec.name} has no release {version}: there is no {redact(archive.url)}"
        remedy = "check the version; if the address has changed its form, edit the spec's source"
        raise IsaforgeError(message, remedy) from error


def _place(spec: Spec, archive: RemoteFile, file: Path) -> dict[str, str]:
    """The keys of the spec's source. They stay of the kind that they were."""
    if not isinstance(spec.source, RemoteSource):
        path = os.path.relpath(spec.source.with_name(file.name), spec.file.parent.resolve())
        return {"path": Path(path).as_posix()}
    if "/packages/source/" in spec.source.url:
        # PyPI's address by name, which recipes prefer to the one that it lists.
        archive = RemoteFile(f"{spec.source.url.rpartition('/')[0]}/{archive.name}")
    is_secret = not is_public(archive) and is_public(archive_of(spec.source))
    return {"url": redact(archive.url) if is_secret else archive.url, "sha256": sha256_of(file)}


def _project(spec: Spec, tree: Path, progress: Progress) -> Project | None:
    """What `init` would say, where it would find the spec's own build system."""
    with suppress(IsaforgeError):
        project = describe(tree / (spec.build.directory or ""), "source", progress)
        if project.build.system == spec.build.system:
            return project
    if spec.makes_wheels:
        progress.warn("the release's metadata cannot be read, so check its requirements yourself")
    return None


def _old_project(spec: Spec, tree: Path, progress: Progress) -> Project | None:
    try:
        copy_source(spec.source, tree, progress=progress)
    except IsaforgeError:
        return None
    return _project(spec, tree, SILENT)


def _missing_files(spec: Spec, tree: Path) -> Iterator[str]:
    named = {
        "license_files": spec.about.license_files,
        "test.files": spec.test.files,
        "benchmark.files": spec.benchmark.files,
    }
    for key, patterns in named.items():
        for pattern in patterns:
            if not (tree / pattern).exists() and not any(tree.glob(pattern)):
                yield f"{key} names {pattern}, which this release does not have"
