"""The usual names of lock files, and of the files that they are made from."""

from __future__ import annotations

from fnmatch import fnmatchcase
from pathlib import Path

_MADE_FROM = {
    "uv.lock": ("pyproject.toml",),
    "pylock.toml": ("pyproject.toml", "requirements.in", "requirements.txt"),
    "pylock.*.toml": ("pyproject.toml", "requirements.in", "requirements.txt"),
    "pixi.lock": ("pixi.toml", "pyproject.toml"),
    "conda-lock.y*ml": ("environment.yml", "environment.yaml"),
    "*.conda-lock.y*ml": ("environment.yml", "environment.yaml"),
    "conda-*-64.lock": ("environment.yml", "environment.yaml"),
    "poetry.lock": ("pyproject.toml",),
    "pdm.lock": ("pyproject.toml",),
    "Pipfile.lock": (),
}


def is_lock_name(name: str) -> bool:
    return name.endswith((".lock", "ml")) and any(fnmatchcase(name, each) for each in _MADE_FROM)


def manifest_of(lock: Path) -> Path | None:
    """The file beside a lock that it was most likely made from."""
    names = (
        name for each, names in _MADE_FROM.items() if fnmatchcase(lock.name, each) for name in names
    )
    return next((path for path in map(lock.with_name, names) if path.is_file()), None)
