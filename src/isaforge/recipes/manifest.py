"""A record of the files that isaforge wrote, by which it knows those that it may replace."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from isaforge.base.errors import refuse_newer

_SCHEMA = 1


def read_manifest(path: Path) -> dict[str, str]:
    """Checksums by relative path. A missing or damaged manifest vouches for no file."""
    try:
        document = json.loads(path.read_bytes())
        refuse_newer(path, document["schema"], _SCHEMA)
        return {name: digest for name, digest in document["files"].items() if _is_inner(name)}
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def manifest_text(files: Mapping[str, str]) -> str:
    return json.dumps({"schema": _SCHEMA, "files": files}, indent=2, sort_keys=True) + "\n"


def _is_inner(name: str) -> bool:
    path = PurePosixPath(name)
    return not path.is_absolute() and ".." not in path.parts
