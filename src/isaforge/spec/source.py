"""A clean copy of a project's source, wherever it comes from."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from lzma import LZMAError
from pathlib import Path

from isaforge.base.download import RemoteFile, download
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import sha256_of
from isaforge.base.process import run
from isaforge.base.programs import find_program
from isaforge.base.progress import SILENT, Progress
from isaforge.levels.flag_scan import is_output_folder
from isaforge.spec.model import RemoteSource

ARCHIVE_SUFFIXES = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar", ".zip")

_LEFTOVER = re.compile(
    r"__pycache__|\.tox|\.nox|\.eggs|_skbuild|autom4te\.cache|CMakeCache\.txt|CMakeFiles"
    r"|(lib|temp|bdist)\.(linux|macosx|win)-.*"
)
# A log of this very command, or an editor's copy of the spec, must not cost hours of rebuilding.
_INCIDENTAL = re.compile(r"nohup\.out|slurm-[\d_]+\.out|[^/]*\.log|.*~|.*\.sw[op]")
_MACHINE_CODE = (b"\x7fELF", b"!<arch>")
_LONG_AGO = 315_619_200  # 1980, before which a zip file has no dates


def copy_source(
    source: Path | RemoteSource,
    target: Path,
    leave_out: Collection[Path] = (),
    progress: Progress = SILENT,
) -> None:
    """Make `target` the source, without what earlier builds left in it."""
    if isinstance(source, RemoteSource):
        _unpack(download(RemoteFile(source.url, source.sha256), progress=progress), target)
    elif source.is_dir():
        # TMPDIR, and the copy with it, may be inside the source.
        ours = [*leave_out, Path(tempfile.gettempdir())]
        _copy_folder(source, target, {*map(Path.resolve, ours), *_git_ignored(source)})
    else:
        _unpack(source, target)
    for path in source_files(target):
        # Compiled files may be inputs, so they stay; but no build tool may think them up to date.
        with path.open("rb") as stream:
            if stream.read(8).startswith(_MACHINE_CODE):
                os.utime(path, (_LONG_AGO, _LONG_AGO))


def source_files(tree: Path) -> Iterator[Path]:
    """The regular files of a source, in a fixed order."""
    return (path for path in _entries(tree) if path.is_file() and not path.is_symlink())


def tree_digest(tree: Path) -> str:
    """A digest of all in a source that may change a build."""
    digest = hashlib.sha256()
    for path in _entries(tree):
        name = path.relative_to(tree).as_posix()
        if path.is_symlink():
            digest.update(ascii((name, path.readlink())).encode())
        elif path.is_file() and not _INCIDENTAL.fullmatch(name):
            digest.update(ascii((name, os.access(path, os.X_OK), sha256_of(path))).encode())
    return digest.hexdigest()


def _entries(tree: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(tree):
        subfolders[:] = sorted(set(subfolders) - {".git"})
        yield from (Path(folder, name) for name in sorted(names + subfolders))


def _copy_folder(source: Path, target: Path, unwanted: set[Path]) -> None:
    def ignored(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if _is_leftover(Path(folder, name), unwanted)]

    try:
        shutil.copytree(source, target, symlinks=True, ignore=ignored)
    except shutil.Error as error:
        path, _, cause = error.args[0][0]
        raise IsaforgeError(f"cannot copy {path}: {cause}", "check its permissions") from error
    for link in [path for path in target.rglob("*") if path.is_symlink()]:
        original = Path(os.path.realpath(source / link.relative_to(target)))
        link.unlink()
        if original.is_relative_to(source):
            link.symlink_to(os.path.relpath(target / original.relative_to(source), link.parent))
        elif original.is_file():
            shutil.copy2(original, link)
        elif original.is_dir() and not source.is_relative_to(original):
            shutil.copytree(original, link, symlinks=True)


def _is_leftover(path: Path, unwanted: set[Path]) -> bool:
    if path in unwanted or _LEFTOVER.fullmatch(path.name):
        return True
    if not path.is_dir():
        return not path.is_file()
    entries = list(path.iterdir())
    if is_output_folder([entry.name for entry in entries]):
        return True
    # Left empty, `out` or `build` would look like a package to setuptools.
    is_filled = bool(entries) and not path.is_symlink()
    return is_filled and all(_is_leftover(entry, unwanted) for entry in entries)


def _git_ignored(source: Path) -> list[Path]:
    # A release unpacked in someone's repository is not subject to its rules.
    if not (source / ".git").exists() and not _git_files(source):
        return []
    return _git_files(source, "--others", "--ignored", "--exclude-standard", "--directory")


def _git_files(folder: Path, *options: str) -> list[Path]:
    if not (git := find_program("git")):
        return []
    listed = run([git, "ls-files", "-z", *options], cwd=folder)
    return [folder / os.fsdecode(name) for name in listed.stdout.split(b"\0") if name]


def _unpack(archive: Path, target: Path) -> None:
    unpacked = target.with_name(target.name + "-archive")
    unpacked.mkdir(parents=True)
    try:
        if archive.suffix == ".zip":
            _unzip(archive, unpacked)
        else:
            _untar(archive, unpacked.resolve())
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, LZMAError) as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise IsaforgeError(f"cannot unpack {archive}: {cause}", "download it again") from error
    entries = list(unpacked.iterdir())
    (entries[0] if len(entries) == 1 and entries[0].is_dir() else unpacked).rename(target)


def _untar(archive: Path, target: Path) -> None:
    with tarfile.open(archive) as tar:
        # Debian 12's Python has no filters, so the paths are checked here too.
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        for member in tar:
            path = target / member.name
            linked = (path.parent if member.issym() else target) / member.linkname
            if not all(Path(os.path.realpath(p)).is_relative_to(target) for p in (path, linked)):
                raise tarfile.TarError(f"{member.name} leads out of the archive")
            if not member.isdev():
                member.mode = member.mode & 0o755 | 0o600
                tar.extract(member, target, set_attrs=member.isfile())


def _unzip(archive: Path, target: Path) -> None:
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            path = Path(zipped.extract(member, target))
            if member.external_attr >> 16 & 0o100:
                path.chmod(0o755)
