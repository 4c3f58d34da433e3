"""Getting the files of conda packages, over the user's proxies and with their certificates."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from isaforge.base.download import RemoteFile, cached, download, local_path
from isaforge.base.errors import IsaforgeError
from isaforge.base.pool import WorkerPool
from isaforge.base.progress import SILENT, Progress
from isaforge.conda.channels.records import Record
from isaforge.conda.channels.settings import Settings, load_settings

_AT_ONCE = 4


def fetch_package(record: Record, progress: Progress = SILENT) -> Path:
    """A package's file, checksum verified: from the cache, a download, or a local channel."""
    return fetch_files([record.file], progress)[0]


def fetch_files(files: Sequence[RemoteFile], progress: Progress = SILENT) -> list[Path]:
    """Several files at once, in the order given. After a failure, the whole ones stay cached."""
    missing = [file for file in files if not local_path(file.url) and not cached(file)]
    if not missing:
        return [download(file) for file in files]
    settings = load_settings()
    if settings.offline:
        remedy = "turn off `offline` in your conda configuration"
        raise IsaforgeError(f"{missing[0].name} is not in the cache", remedy)
    sizes = [file.size for file in missing if file.size]
    total = sum(sizes) if len(sizes) == len(missing) else None
    what = missing[0].name if len(missing) == 1 else f"{len(missing)} packages"
    amount = f" ({total / 1e6:,.0f} MB)" if total and total > 1e6 else ""
    with progress.task(f"Downloading {what}{amount}", total, in_bytes=True) as advance:
        return _Batch(settings, advance).fetch(files)


class _Batch(Progress):
    """Downloads that run side by side, and share one bar."""

    def __init__(self, settings: Settings, advance: Callable[[int], None]) -> None:
        self._settings = settings
        self._advance = advance

    def fetch(self, files: Sequence[RemoteFile]) -> list[Path]:
        with self._settings.session() as session, WorkerPool(_AT_ONCE) as pool:
            return list(pool.map(partial(download, progress=self, session=session), files))

    @contextmanager
    def task(
        self, description: str, total: int | None = None, *, in_bytes: bool = False
    ) -> Iterator[Callable[[int], None]]:
        yield self._advance
