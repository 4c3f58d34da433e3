"""The source releases of a project on pip's indexes."""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path

from packaging.utils import InvalidSdistFilename, parse_sdist_filename
from packaging.version import Version

from isaforge.base.download import RemoteFile
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import replacing, sha256_of
from isaforge.base.package_index import IndexFile, configured_files
from isaforge.base.text import redact


def sdists_of(project: str) -> dict[Version, IndexFile]:
    """Yanked ones too. Of several for one release, the first that is not yanked."""
    files = configured_files(project)
    releases: dict[Version, IndexFile] = {}
    for file in sorted(files, key=lambda file: (file.yanked, file.name.endswith(".zip"))):
        with suppress(InvalidSdistFilename):
            releases.setdefault(parse_sdist_filename(file.name)[1], file)
    return releases


def is_public(file: RemoteFile) -> bool:
    """Whether a spec may name its address, which must hold no secret and not be this machine's."""
    return file.url.startswith("http") and redact(file.url) == file.url


def keep_copy(archive: Path, folder: Path) -> Path:
    """An archive whose address a spec may not name goes with the spec instead."""
    copy = folder / archive.name
    if not copy.exists():
        with replacing(copy) as scratch:
            shutil.copyfile(archive, scratch)
    elif sha256_of(copy) != sha256_of(archive):
        raise IsaforgeError(f"another {copy} is in the way", "move it away")
    return copy
