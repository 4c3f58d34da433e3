"""`init`: a spec from a source folder, an archive, or the name of a project on PyPI."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from isaforge.base.download import RemoteFile, download
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import sha256_of, write_file
from isaforge.base.progress import SILENT, Progress
from isaforge.base.scratch import scratch_folder
from isaforge.base.templating import render_template
from isaforge.base.text import printable, read_text
from isaforge.levels.flag_scan import DefeatingFlag, scan_tree
from isaforge.spec.detect.availability import with_available
from isaforge.spec.detect.describe import describe, reader_for
from isaforge.spec.detect.project import Project
from isaforge.spec.model import SCHEMA
from isaforge.spec.releases import is_public, keep_copy, sdists_of
from isaforge.spec.source import ARCHIVE_SUFFIXES, copy_source
from isaforge.spec.spelling import spelled

_READS_VARIABLE = re.compile(
    r"""(?:environ(?:\.get\(|\[)|getenv\(|env::var\()["'](\w+)|ENV\{(\w+)"""
)
_SWITCH = re.compile("NATIVE|PORTABLE|ARCH|SIMD|AVX|SSE")
_NEARBY_LINES = 15


@dataclass(frozen=True)
class NewSpec:
    file: Path
    project: Project
    flags: tuple[DefeatingFlag, ...]
    switches: tuple[str, ...]
    """Environment variables that are read near such a flag, so may turn it off."""


def init(
    source: str,
    file: Path,
    *,
    force: bool = False,
    channels: Sequence[str] = (),
    progress: Progress = SILENT,
) -> NewSpec:
    """The names of requirements are looked up in `channels`, if there are any."""
    path = Path(source).resolve()
    remote = None if path.exists() else _sdist(source)
    if remote:
        path = download(remote, progress=progress)
    suffix = next((each for each in ARCHIVE_SUFFIXES if path.name.endswith(each)), "")
    if not suffix and not path.is_dir():
        remedy = "give the project's folder, or an archive of its source such as an sdist"
        raise IsaforgeError(f"{source} is neither a folder nor a source archive", remedy)
    label = path.name.removesuffix(suffix) or "source"
    if path.is_dir():
        reader_for(path, label, progress)  # A wrong folder, such as a home, may be huge to copy.
    with scratch_folder() as scratch:
        tree = scratch / "source"
        copy_source(path, tree, [file])
        flags = tuple(scan_tree(tree))
        switches = tuple(dict.fromkeys(name for flag in flags for name in _switches(tree, flag)))
        project = describe(tree, label, progress)
    if channels and project.build.system == "python":
        project = with_available(project, channels, progress)
    text = render_template(
        "build/spec.yaml.j2",
        schema=SCHEMA,
        project=project,
        source=_source_fields(path, remote, file.resolve().parent),
        flags=[printable(str(flag)).replace("\n", " ") for flag in flags],
        switches=switches,
        text=spelled,
    )
    if file.exists() and not force and read_text(file) != text:
        remedy = (
            f"isaforge bump {shlex.quote(str(file))} moves it to a new release, with your edits;"
            " --force replaces it whole"
        )
        raise IsaforgeError(f"{file} already exists", remedy)
    write_file(file, text)
    return NewSpec(file, project, flags, switches)


def _sdist(wanted: str) -> RemoteFile:
    """The newest source release that fits `NAME` or `NAME==VERSION`, on pip's indexes."""
    if "://" in wanted:
        return RemoteFile(wanted)
    missing = IsaforgeError(f"{wanted} does not exist", "give a folder, an archive or a PyPI name")
    try:
        requirement = Requirement(wanted)
    except InvalidRequirement:
        raise missing from None
    if wanted.endswith(ARCHIVE_SUFFIXES):
        raise missing
    releases = {key: file for key, file in sdists_of(requirement.name).items() if not file.yanked}
    if fitting := list(requirement.specifier.filter(releases)):
        return releases[max(fitting)]
    have = f"its newest is {max(releases)}" if releases else "check the path or the name"
    raise IsaforgeError(f"{wanted} is no file here, and has no sdist on the package index", have)


def _source_fields(path: Path, remote: RemoteFile | None, folder: Path) -> dict[str, str]:
    if remote and is_public(remote):
        return {"url": remote.url, "sha256": sha256_of(path)}
    if remote:
        path = keep_copy(path, folder)
    return {"path": Path(os.path.relpath(path, folder)).as_posix()}


def _switches(tree: Path, flag: DefeatingFlag) -> Iterator[str]:
    lines = read_text(tree / flag.file).split("\n")
    nearby = lines[max(0, flag.line - _NEARBY_LINES) : flag.line + _NEARBY_LINES]
    names = (match[1] or match[2] for match in _READS_VARIABLE.finditer("\n".join(nearby)))
    return filter(_SWITCH.search, names)
