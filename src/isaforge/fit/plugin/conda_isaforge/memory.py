"""What isaforge has approved for an environment, and the files that are to record it there."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .client import warn_of_failure

_approved: dict[Path, set[tuple[str, str, str]]] = {}
_files: dict[Path, Mapping[str, str]] = {}


def expect(prefix: str, records: Iterable[Any], files: Mapping[str, str]) -> None:
    """`files` are the new texts of some of those in `conda-meta`. An empty one is to go."""
    _approved[Path(prefix)] = set(map(_identity, records))
    _files[Path(prefix)] = files


def is_approved(prefix: str, records: Iterable[Any]) -> bool:
    return Path(prefix) in _approved and set(map(_identity, records)) <= _approved[Path(prefix)]


def write(prefix: str) -> None:
    try:
        for name, text in _files.pop(Path(prefix), {}).items():
            path = Path(prefix, "conda-meta", name).resolve()
            if text:
                scratch = path.with_name(f".{name}.new")
                scratch.write_bytes(text.encode(errors="surrogateescape"))
                scratch.replace(path)
            else:
                path.unlink(missing_ok=True)
    except OSError as error:
        warn_of_failure(error)


def _identity(record: Any) -> tuple[str, str, str]:
    return record.name, record.version, record.build
