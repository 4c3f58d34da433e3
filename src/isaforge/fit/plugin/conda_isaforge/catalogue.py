"""The builds that a solver has to choose among."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from conda import CondaError
from conda.base.constants import ChannelPriority
from conda.base.context import context
from conda.core.subdir_data import SubdirData
from conda.models.channel import Channel, all_channel_urls
from conda.models.match_spec import MatchSpec
from conda.models.records import PackageRecord

from .packages import is_cached


class Catalogue:
    def __init__(self, channels: Iterable[Any], subdirs: Iterable[str], index: Any = None) -> None:
        """`index` is the solver's own, if it has one, and saves loading the channels again."""
        self._subdirs = tuple(subdirs)
        self._urls = all_channel_urls(channels, self._subdirs, with_credentials=True)
        self._homes = {_public(url): url for url in self._urls}
        self._index = index

    def search(self, specs: list[str]) -> Iterator[PackageRecord]:
        for spec in specs:
            records = list(filter(None, map(self._downloadable, self._matching(spec))))
            if records and context.channel_priority == ChannelPriority.STRICT:
                first = self._first_with(MatchSpec(spec).name, records)
                records = [each for each in records if each.channel.base_url == first]
            yield from filter(is_cached, records) if context.offline else records

    def _matching(self, spec: str) -> Iterable[PackageRecord]:
        if self._index is None:
            return SubdirData.query_all(spec, self._urls, self._subdirs)  # type: ignore[no-any-return]
        return self._index.search(spec)  # type: ignore[no-any-return]

    def _first_with(self, name: str, matching: list[PackageRecord]) -> str:
        """The channel that hides the others' packages of this name."""
        order = [Channel(url).base_url for url in self._homes]
        present = {record.channel.base_url for record in matching}
        if order[0] not in present:
            present |= {each.channel.base_url for each in self._matching(name)}
        return str(next(url for url in order if url in present))

    def _downloadable(self, record: PackageRecord) -> PackageRecord | None:
        """With its channel's credentials, which an index leaves out. None if it has no channel."""
        folder = (record.url or "").rpartition("/")[0]
        home = self._homes.get(_public(folder))
        if home is None or home == folder:
            return record if home else None
        return PackageRecord.from_objects(record, url=f"{home}/{record.fn}", channel=Channel(home))


def channels_of(records: Iterable[PackageRecord]) -> list[str]:
    """The channels that these came from. A file that was installed by its path may have none."""
    found = []
    for url in dict.fromkeys(record.channel.base_url for record in records):
        with suppress(CondaError):
            if url and SubdirData(Channel(f"{url}/noarch")).load():
                found.append(url)
    return found


@functools.cache
def _public(url: str) -> str | None:
    return Channel(url).url(with_credentials=False) if url else None
