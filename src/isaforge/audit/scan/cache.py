"""Verdicts, kept by the content that they are about.

The cache only ever saves time: an entry that cannot be read or written is worked out afresh.
"""

from __future__ import annotations

import functools
import hashlib
import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

import msgspec

from isaforge import __version__
from isaforge.artifacts.members import file_state
from isaforge.base.files import cache_dir, write_file
from isaforge.isa.cpu import Cpu

_Stored = TypeVar("_Stored")

_ANALYSER = ("artifacts", "audit", "binary", "isa", "levels")
_SECONDS_KEPT = 30 * 24 * 3600
"""How long another version's verdicts stay, since it may be in use in another environment."""


@functools.cache
def analyser_id() -> str:
    """Changes with any code that could change a verdict, so that no stored one outlives it."""
    digest = hashlib.sha256(f"{__version__} {decoder_version()}".encode())
    for package in _ANALYSER:
        for path in sorted((Path(__file__).parents[2] / package).rglob("*")):
            if path.suffix in (".py", ".c", ".h"):
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def decoder_version() -> str:
    """iced-x86's, read off its folder's name: `importlib.metadata` takes longer than a repeat."""
    spec = find_spec("iced_x86")
    assert spec and spec.origin
    return " ".join(sorted(each.name for each in Path(spec.origin).parents[1].glob("iced_x86-*")))


def keys_for(identity: str, cpus: Sequence[Cpu] | None) -> list[str]:
    """Where a result for every CPU is stored, and then where one for `cpus` alone is."""
    asked = [] if cpus is None else [[sorted(sorted(cpu.features) for cpu in cpus)]]
    return [cache_key(identity, options) for options in ([], *asked)]


def stamp_of(path: Path) -> str | None:
    """Changes whenever a file, or any file in a folder, is written. None if it cannot be seen."""
    try:
        files = sorted(path.rglob("*")) if path.is_dir() else []
        states = [(str(path.resolve()), file_state(path.stat()))]
        states += [(str(each), file_state(each.lstat())) for each in files]
    except OSError:
        return None
    return cache_key("stamp", states)


def holds(key: str) -> bool:
    return _body(key) is not None


def cache_key(content_digest: str, options: Iterable[object] = ()) -> str:
    return hashlib.sha256(repr([content_digest, *options]).encode()).hexdigest()


def load(key: str, model: type[_Stored]) -> _Stored | None:
    """What was stored under `key`, or None."""
    with suppress(ValueError):
        if body := _body(key):
            return msgspec.json.decode(body, type=model)
    return None


def recall(keys: Iterable[str], model: type[_Stored]) -> _Stored | None:
    """What was stored under the first of `keys` that has an entry."""
    return next(filter(None, (load(key, model) for key in keys)), None)


def store(key: str, value: object) -> None:
    with suppress(OSError, UnicodeError):
        body = msgspec.json.encode(value)
        is_first = not _folder().exists()
        write_file(_entry(key), _checksum(body) + b"\n" + body)
        if is_first:
            _drop_old_versions()


def _body(key: str) -> bytes | None:
    with suppress(OSError):
        checksum, _, body = _entry(key).read_bytes().partition(b"\n")
        if checksum == _checksum(body):
            return body
    return None


def _drop_old_versions() -> None:
    for folder in _folder().parent.iterdir():
        if time.time() - folder.stat().st_mtime > _SECONDS_KEPT:
            shutil.rmtree(folder, ignore_errors=True)


def _folder() -> Path:
    return cache_dir("audit") / analyser_id()


def _entry(key: str) -> Path:
    return _folder() / key[:2] / key[2:]


def _checksum(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()
