"""Finding channels as conda does, and reading their indexes."""

from __future__ import annotations

import hashlib
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import rattler
from rattler import PackageFormatSelection, SparseRepoData

from isaforge.base.compression import zstd
from isaforge.base.download import (
    ForbiddenError,
    NotFoundError,
    RefusedError,
    RemoteFile,
    download,
    local_path,
)
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import cache_dir, replacing
from isaforge.base.progress import SILENT, Progress
from isaforge.base.text import redact
from isaforge.conda.channels.records import Record, from_rattler
from isaforge.conda.channels.settings import Settings, load_settings

_FRESH_SECONDS = 600
"""How long a remote channel's index is used before it is downloaded again, unless `fresh`."""
_PATH = re.compile(r"file:|[./~\\]|[A-Za-z]:[\\/]")
_PLATFORM_PART = re.compile(r"(?<=[^/])/(noarch|(linux|osx|win)-64)/?$")
"""conda takes the address of one of a channel's platforms for the channel."""


class Channel:
    """A folder or a server. Its `url` may hold a token; its `label` is safe to show."""

    def __init__(
        self, url: str, label: str, settings: Settings, progress: Progress, *, fresh: bool = False
    ) -> None:
        self.url = url.rstrip("/")
        self.label = redact(label)
        self.folder = local_path(url)
        self.settings = settings
        self._progress = progress
        self._max_age = 0 if fresh else _FRESH_SECONDS
        self.refusal: ForbiddenError | None = None
        """A 403 for an index. It means "absent", unless the channel shows no index at all."""
        self._indexes: dict[str, SparseRepoData | None] = {}
        try:
            # rattler quotes addresses in its errors, so it never learns the token.
            self._native = rattler.Channel(redact(self.url))
        except rattler.exceptions.InvalidChannelError:
            raise IsaforgeError(f"{self.label} is not a channel's address", "check it") from None

    @property
    def location(self) -> str:
        """How to name it to conda from any folder, without a token."""
        return str(self.folder) if self.folder else self.label

    def index(self, subdir: str) -> SparseRepoData | None:
        """The index of one platform, or None where the channel has none."""
        if subdir not in self._indexes:
            path = self.folder / subdir / "repodata.json" if self.folder else self._cached(subdir)
            self._indexes[subdir] = self._open(subdir, path) if path and path.is_file() else None
        return self._indexes[subdir]

    def records(self, subdir: str, name: str | None = None) -> Iterator[Record]:
        """A platform's records, or those of one package, read one name at a time."""
        index = self.index(subdir)
        if index is None:
            return
        for each in [name] if name else index.package_names(PackageFormatSelection.BOTH):
            try:
                found = index.load_records(each, PackageFormatSelection.BOTH)
            except Exception as error:  # rattler's errors have no common class
                raise self._damaged(subdir, error) from None
            yield from map(self.record, found)

    def qualify(self, spec: str) -> str:
        """A spec that only this channel's packages match."""
        return f"{self._native.base_url}::{spec}"

    def offers(self, record: rattler.RepoDataRecord) -> bool:
        return record.channel.rstrip("/") == self._native.base_url.rstrip("/")

    def record(self, record: rattler.RepoDataRecord) -> Record:
        """One of its records as rattler read it, with the token back in its address."""
        inside = record.url.removeprefix(self._native.base_url)
        url = record.url if inside == record.url else f"{self.url}/{inside}"
        return from_rattler(record, url, self.label)

    def missing(self) -> IsaforgeError:
        """The error for a channel that has no index at all."""
        if self.folder:
            remedy = "name the folder that holds noarch/repodata.json"
            return IsaforgeError(f"{self.label} is not a channel: it has no index", remedy)
        if self.settings.offline:
            remedy = "turn off `offline` in your conda configuration"
            return IsaforgeError(f"the index of {self.label} is not in the cache", remedy)
        return self.refusal or IsaforgeError(
            f"there is no channel {self.label}: {redact(self.url)} has no index",
            "check its name; a folder is named by its path, such as ./channel",
        )

    def _open(self, subdir: str, path: Path) -> SparseRepoData:
        try:
            return SparseRepoData(self._native, subdir, path)
        except Exception as error:  # rattler's errors have no common class
            if not self.folder:
                path.unlink()
            raise self._damaged(subdir, error) from None

    def _cached(self, subdir: str) -> Path | None:
        key = hashlib.sha256(f"{redact(self.url)}/{subdir}".encode()).hexdigest()[:32]
        path = cache_dir("repodata") / key / "repodata.json"
        if self.settings.offline or (
            path.exists() and 0 <= time.time() - path.stat().st_mtime < self._max_age
        ):
            return path
        with self._progress.task(f"Downloading the {subdir} index of {self.label}"):
            if self.settings.uses_zst:
                # Servers have many ways to say that they lack it, and the plain one will tell.
                with suppress(RefusedError):
                    return self._download(subdir, "repodata.json.zst", path)
            try:
                return self._download(subdir, "repodata.json", path)
            except ForbiddenError as refusal:
                self.refusal = refusal
            except NotFoundError:
                pass
        return None

    def _download(self, subdir: str, name: str, path: Path) -> Path:
        file = RemoteFile(f"{self.url}/{subdir}/{name}")
        with self.settings.session() as session, replacing(path) as scratch:
            got = download(file, into=scratch.parent, session=session)
            if got != scratch:
                try:
                    with zstd.open(got) as packed, scratch.open("wb") as plain:
                        shutil.copyfileobj(packed, plain)
                except (zstd.ZstdError, EOFError) as error:
                    raise RefusedError(f"{name} cannot be unpacked: {error}") from None
        return path

    def _damaged(self, subdir: str, error: Exception) -> IsaforgeError:
        remedy = "index it again" if self.folder else "check its address, and any proxy in between"
        return IsaforgeError(f"the {subdir} index of {self.label} cannot be read: {error}", remedy)


def open_channels(
    names: Iterable[str],
    *,
    override: bool = False,
    without: Path | None = None,
    progress: Progress = SILENT,
) -> list[Channel]:
    """The channels with these names, addresses or paths, then the configured ones.

    `override`, like conda's `--override-channels`, leaves out all the configured ones, and
    `without` one folder among them.
    """
    settings, given = load_settings(), list(names)
    configured = (
        [] if override or "nodefaults" in given else _configured(settings, without, progress)
    )
    channels: dict[str, Channel] = {}
    for name in (_PLATFORM_PART.sub("", each) for each in [*given, *configured]):
        for member in () if name == "nodefaults" else settings.multichannels.get(name, [name]):
            channel = _first_that_answers(member, settings, progress)
            channels.setdefault(channel.url, channel)
    if not channels:
        raise IsaforgeError("no channel is given or configured", "name one: -c conda-forge")
    return list(channels.values())


def _configured(settings: Settings, without: Path | None, progress: Progress) -> Iterator[str]:
    for name in settings.channels:
        folder = local_path(name)
        if name == "defaults" and name not in settings.multichannels:
            progress.warn(
                "going on without the channel `defaults` of your conda configuration. To use it, "
                "copy what `conda config --show default_channels` prints into your .condarc"
            )
        elif not (folder and without and folder.expanduser().resolve() == without.resolve()):
            yield name


def _first_that_answers(name: str, settings: Settings, progress: Progress) -> Channel:
    *earlier, last = settings.mirrors.get(name) or [_address(name, settings)]
    for url in earlier:
        channel = Channel(url, name, settings, progress)
        try:
            if channel.index("noarch") is not None:
                return channel
        except IsaforgeError as error:
            progress.warn(f"trying the next mirror: {error}")
    return Channel(last, name, settings, progress)


def _address(name: str, settings: Settings) -> str:
    if not name.strip():
        raise IsaforgeError("a channel's name is empty", "name one: -c conda-forge")
    if "://" in name and not name.startswith("file:"):
        return name
    folder = (local_path(name) or Path(name)).expanduser()
    # A bare word means a folder only if that is a channel: a project may have a conda-forge/.
    is_path = _PATH.match(name) or ("/" in name and folder.parent.is_dir())
    if is_path or any(folder.glob("*/repodata.json")):
        if not folder.is_dir():
            raise IsaforgeError(f"there is no channel at {folder}", "check the path")
        return folder.resolve().as_uri()
    if name == "defaults":
        remedy = "copy what `conda config --show default_channels` prints into your .condarc"
        raise IsaforgeError("only conda knows where the channel `defaults` is", remedy)
    matching = (key for key in settings.custom_channels if f"{name}/".startswith(f"{key}/"))
    base = settings.custom_channels.get(max(matching, key=len, default=""), settings.channel_alias)
    if base:
        return f"{base.rstrip('/')}/{name}"
    try:
        return rattler.Channel(name).base_url
    except rattler.exceptions.InvalidChannelError:
        raise IsaforgeError(f"{name!r} is not a channel's name", "check it") from None
