"""What is asked of the resolver."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from isaforge.fit.entry import Entry


@dataclass
class IndexOptions:
    """The options of a requirements file. What they leave open comes from the user's settings."""

    index_url: Entry | None = None
    extra_index_urls: list[Entry] = field(default_factory=list)
    find_links: list[Entry] = field(default_factory=list)
    no_index: bool = False
    trusted_hosts: list[str] = field(default_factory=list)
    index_of: dict[str, str] = field(default_factory=dict)
    """By name, the one index from which a package may come."""
    pre: bool = False
    no_binary: set[str] = field(default_factory=set)
    only_binary: set[str] = field(default_factory=set)
    hashes: bool = False


@dataclass(frozen=True)
class Present:
    """A package that is there already, and stays unless something needs another version."""

    version: str
    requires: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    path: Path | None = None
    """Its `.dist-info` folder or its wheel. None for one that is judged with conda's packages."""


@dataclass(frozen=True)
class Requirements:
    requested: tuple[Entry, ...]
    constraints: tuple[Entry, ...] = ()
    options: IndexOptions = field(default_factory=IndexOptions)
    folder: Path = Path()
    """Where uv looks for its settings."""
    swappable: frozenset[str] = frozenset()
    """The requested names that another may replace."""
    present: Mapping[str, Present] = field(default_factory=dict)
    preferred: Mapping[str, str] = field(default_factory=dict)
    """By name, a version to keep if that is possible, besides those of `present`."""


def parsed(entry: Entry) -> Requirement | None:
    """None for a bare path or address."""
    try:
        return Requirement(entry.text) if entry.name else None
    except InvalidRequirement:
        return None


def is_direct(entry: Entry) -> bool:
    """Whether it names a file, a folder or a repository, and not a project on an index."""
    requirement = parsed(entry)
    return requirement is None or requirement.url is not None


def entry_of(text: str, file: str = "", line: int | None = None) -> Entry:
    """Raises `InvalidRequirement` unless `text` is a requirement of PEP 508."""
    return Entry(text, canonicalize_name(Requirement(text).name), file, line)
