"""conda's records as isaforge hears of them, and their files in conda's own cache."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from conda.base.context import context
from conda.core.package_cache_data import PackageCacheData, ProgressiveFetchExtract
from conda.core.prefix_data import PrefixData
from conda.models.records import PackageRecord


class Packages:
    """The records that isaforge was told of. It knows each by a key, and sees no address."""

    def __init__(self, prefix: str) -> None:
        self._prefix = Path(prefix)
        self._records: dict[str, PackageRecord] = {}
        self._installed = {_key(each): each for each in _managed(PrefixData(prefix).iter_records())}

    def installed(self) -> list[dict[str, Any]]:
        return self.describe(self._installed.values())

    def describe(self, records: Iterable[PackageRecord]) -> list[dict[str, Any]]:
        keyed = {_key(record): record for record in _managed(records)}
        self._records = keyed | self._records
        return [_fields(key, record) for key, record in keyed.items()]

    def fetch(self, keys: list[str]) -> list[str]:
        """Where each package lies unpacked, after any download."""
        wanted = [self._records[key] for key in keys if key not in self._installed]
        if missing := [record for record in wanted if not is_cached(record)]:
            # A dry run changes no environment, but it cannot tell what runs without the files.
            with overridden(dry_run=False, quiet=context.quiet or context.json):
                ProgressiveFetchExtract(missing).execute()
        return [str(self._place_of(key)) for key in keys]

    def _place_of(self, key: str) -> Path:
        record = self._records[key]
        if folder := _unpacked(record):
            return folder
        return self._prefix / "conda-meta" / f"{record.name}-{record.version}-{record.build}.json"


def is_cached(record: PackageRecord) -> bool:
    return _unpacked(record) is not None


@contextmanager
def overridden(**settings: object) -> Iterator[None]:
    """Other values for some of conda's settings, for a while."""
    before = {name: vars(context)[name] for name in settings if name in vars(context)}
    vars(context).update(settings)
    try:
        yield
    finally:
        for name in settings:
            vars(context).pop(name, None)
        vars(context).update(before)


def _unpacked(record: PackageRecord) -> Path | None:
    """Another channel may have a file of the same name, so the checksums have to agree."""
    for folder in context.pkgs_dirs:
        for cached in PackageCacheData(folder).query(record):
            sums = [(record.get(name, None), cached.get(name, None)) for name in ("sha256", "md5")]
            if cached.is_extracted and all(one == other for one, other in sums if one and other):
                return Path(cached.extracted_package_dir)
    return None


def _managed(records: Iterable[PackageRecord]) -> Iterator[PackageRecord]:
    """Without the virtual packages, and those that pip installed."""
    return (record for record in records if not record.is_unmanageable)


def _key(record: PackageRecord) -> str:
    content = record.get("md5", None) or record.get("sha256", None) or ""
    return f"{record.name}-{record.version}-{record.build}#{content}"


def _fields(key: str, record: PackageRecord) -> dict[str, Any]:
    return {
        "url": key,
        "name": record.name,
        "version": record.version,
        "build": record.build,
        "build_number": record.build_number,
        "subdir": record.subdir,
        "file_name": record.fn,
        "channel": record.channel.canonical_name,
        "depends": list(record.depends),
        "constrains": list(record.constrains),
        "track_features": list(filter(None, record.track_features)),
        "sha256": record.get("sha256", None) or None,
        "timestamp": int(record.get("timestamp", None) or 0),
        "size": record.get("size", None),
    }
