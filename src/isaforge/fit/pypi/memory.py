"""The result of the last search, so that a repeat costs two solves side by side."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from isaforge.audit.scan import cache
from isaforge.base.errors import IsaforgeError
from isaforge.base.pool import WorkerPool
from isaforge.fit.pypi.backend import PypiBackend
from isaforge.fit.pypi.distribution import Distribution
from isaforge.fit.search.results import Fitted

_SECONDS_KEPT = 3600
"""A new release between the chosen one and the newest changes neither solve, so it goes unseen."""


@dataclass(frozen=True)
class Found:
    fitted: Fitted[Distribution]
    sources: dict[str, str]


@dataclass(frozen=True)
class _Remembered:
    found: Found
    unamended: tuple[Distribution, ...]
    when: float


class SearchMemory:
    def __init__(self, backend: PypiBackend, question: Sequence[object]) -> None:
        """`question` is whatever else decides the result, besides the back end's requirements."""
        self._backend = backend
        wanted, indexes = backend.wanted, backend.indexes
        places = [indexes.main, indexes.extra, indexes.find_links, indexes.index_of]
        asked = [backend.lines(()), sorted(wanted.swappable), wanted.present, wanted.options.pre]
        self._key = cache.cache_key("fit", [*asked, wanted.options.hashes, *places, *question])

    def recall(self) -> Found | None:
        """The last result, if an installer still chooses the same files with and without it."""
        if not (stored := cache.load(self._key, dict[str, Any])):
            return None
        try:
            last = msgspec.convert(stored, _Remembered, dec_hook=_as_distribution)
            if not 0 <= time.time() - last.when < _SECONDS_KEPT:
                return None
            changes = last.found.fitted.changes
            with WorkerPool(2) as pool:
                solves = list(pool.map(self._backend.solve, dict.fromkeys([(), changes])))
        except (msgspec.ValidationError, IsaforgeError):
            return None
        before = last.unamended, last.found.fitted.packages
        if list(map(_files, before)) != [_files(solves[0]), _files(solves[-1])]:
            return None
        return replace(last.found, fitted=replace(last.found.fitted, packages=tuple(solves[-1])))

    def keep(self, found: Found) -> None:
        """Only a result that rests on files with checksums, all of which were read."""
        unamended = self._backend.unamended
        for package in *unamended, *found.fitted.packages:
            is_installed = (
                package.kind == "present" and self._backend.wanted.present[package.name].path
            )
            if is_installed or (package.kind == "wheel" and not package.checksum):
                return
        wheels = (each.name for each in found.fitted.packages if each.kind == "wheel")
        if all(found.fitted.outlooks[name].runs != "unaudited" for name in wheels):
            stored = msgspec.to_builtins(_Remembered(found, unamended, time.time()))
            cache.store(self._key, _without_addresses(stored))


def _files(packages: Sequence[Distribution]) -> list[tuple[Distribution, str | None]]:
    return [(each, each.checksum) for each in packages]


def _as_distribution(_: type, fields: object) -> Distribution:
    return msgspec.convert(fields, Distribution)


def _without_addresses(value: Any) -> Any:
    """An address may hold a password."""
    if isinstance(value, dict):
        is_package = "file_name" in value and "kind" in value
        return (
            value | {"url": ""}
            if is_package
            else {k: _without_addresses(v) for k, v in value.items()}
        )
    return list(map(_without_addresses, value)) if isinstance(value, list | tuple) else value
