"""Getting the files of conda packages, over the user's proxies and with their certificates."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from isaforge.base.download import RemoteFile, cached, download, local_path
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import SILENT, Progress
from isaforge.conda.records import Record
from isaforge.conda.settings import load_settings

_AT_ONCE = 4


def fetch_package(record: Record, progress: Progress = SILENT) -> Path:
    """A package's file, checksum verified: from the cache, a download, or a local channel."""
    return fetch_files([record.file], progress)[0]


def fetch_files(files: Sequence[RemoteFile], progress: Progress = SILENT) -> list[Path]:
    """Several files at once, in the order given. After a failure, the whole ones stay cached."""
    settings = load_settings()
    missing = [file for file in files if not local_path(file.url) and not cached(file)]
    if missing and settings.offline:
        remedy = "turn off `offline` in your conda configuration"
        raise IsaforgeError(f"{missing[0].name} is not in the cache", remedy)

    def fetch(file: RemoteFile) -> Path:
        with settings.session() as session:
            return download(file, progress=progress, session=session)

    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        return list(pool.map(fetch, files))
    finally:
        pool.shutdown(cancel_futures=True)
