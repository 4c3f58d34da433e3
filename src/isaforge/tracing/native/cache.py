"""The sites of each file, kept between runs. An entry that cannot be used is worked out afresh."""

from __future__ import annotations

import functools
import hashlib
import json
import mmap
import os
import zlib
from contextlib import suppress
from pathlib import Path

from isaforge import __version__
from isaforge.base.files import cache_dir, write_file
from isaforge.binary.decoding.sites import SiteKind, Sites, extension
from isaforge.isa.features import FEATURES

CAP = 512 << 20
"""The most bytes that the cache holds after a run. What was used longest ago goes first."""

# An entry is its CRC-32, a line of JSON that is padded to a whole word, and the rows.
_FORMAT = 1
_CHECKSUM, _WORD, _BLOCK = 8, 8, 4096


class SiteCache:
    def __init__(self) -> None:
        self._folder = cache_dir("sites")
        self._has_grown = False

    def sites_of(self, file: int, key: str) -> Sites:
        """The sites of an open ELF file, whose `identity` is `key`. Raises CorruptBinaryError."""
        entry = self._folder / key
        with suppress(OSError, ValueError):
            sites = _unpacked(entry.read_bytes())
            with suppress(OSError):
                os.utime(entry)
            return sites
        # Slow to import, and not needed while every file is known.
        from isaforge.binary.decoding.site_search import find_sites

        sites = find_sites(memoryview(mmap.mmap(file, 0, access=mmap.ACCESS_READ)))
        with suppress(OSError):
            write_file(entry, _packed(sites))
            self._has_grown = True
        return sites

    def trim(self) -> None:
        entries = []
        for path in self._folder.glob("[0-9a-f]*") if self._has_grown else ():
            with suppress(OSError):
                entries.append((path.stat(), path))
        room = CAP
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            room -= status.st_size + -status.st_size % _BLOCK
            if room < 0:
                with suppress(OSError):
                    path.unlink()


def identity(file: int) -> str:
    """Changes whenever the file may have. Hashing its content would take longer than the run."""
    status = os.fstat(file)
    facts = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hashlib.sha256(repr((_searcher(), facts)).encode()).hexdigest()[:32]


@functools.cache
def _searcher() -> tuple[object, ...]:
    return _FORMAT, __version__, FEATURES, zlib.crc32(Path(extension().__file__ or "").read_bytes())


def _packed(sites: Sites) -> bytes:
    line = json.dumps([[sorted(k.features), k.asks_cpu, k.doubtful] for k in sites.kinds]).encode()
    body = line + b" " * (~len(line) % _WORD) + b"\n" + sites.rows.tobytes()
    return b"%08x" % zlib.crc32(body) + body


def _unpacked(entry: bytes) -> Sites:
    view = memoryview(entry)
    if int(entry[:_CHECKSUM], 16) != zlib.crc32(view[_CHECKSUM:]):
        raise ValueError("the entry is damaged")
    end = entry.index(b"\n") + 1
    described = json.loads(entry[_CHECKSUM:end])
    kinds = (SiteKind(frozenset(features), *rest) for features, *rest in described)
    return Sites(view[end:].cast("Q"), tuple(kinds))
