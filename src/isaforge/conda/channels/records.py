"""A package as a channel's index describes it."""

from __future__ import annotations

import functools
import json
import re
from dataclasses import dataclass, field

import rattler
from rattler.exceptions import InvalidMatchSpecError, PackageNameMatcherParseError
from rattler.package import BuildString

from isaforge.artifacts.claims import conda_claim
from isaforge.audit.results import Evidence
from isaforge.base.download import RemoteFile
from isaforge.base.errors import IsaforgeError
from isaforge.base.text import redact
from isaforge.isa.features import CONDA_FLOOR, level_features, level_of
from isaforge.levels.names import (
    CONDA_FORGE_GATE,
    FEATURE_GATE_PREFIX,
    LEVEL_GATE,
    tagged_level,
)


@dataclass(frozen=True)
class Record:
    """One published build. Its `url` may hold a token; its `channel` is safe to show."""

    name: str
    version: str
    build: str
    build_number: int
    subdir: str
    file_name: str
    url: str = field(repr=False)
    channel: str
    depends: tuple[str, ...] = ()
    constrains: tuple[str, ...] = ()
    track_features: tuple[str, ...] = ()
    sha256: str | None = None
    md5: str | None = None
    size: int | None = None
    timestamp: int | None = None
    license: str | None = None

    def __str__(self) -> str:
        return f"{self.name} {self.version} {self.build}"

    @property
    def exact(self) -> str:
        """The spec that matches this build alone."""
        return f"{self.name} =={self.version} {self.build}"

    @property
    def file(self) -> RemoteFile:
        return RemoteFile(self.url, self.sha256 or self.md5, self.size)

    @property
    def claimed(self) -> frozenset[str]:
        """What its gates and its build string say that it needs, beyond conda-forge's floor."""
        if self.name.startswith((LEVEL_GATE, CONDA_FORGE_GATE, FEATURE_GATE_PREFIX)):
            return frozenset()
        level = tagged_level(self.build) or 1
        features = conda_claim(self.depends).features | level_features(level)
        return frozenset(filter(level_of, features)) - CONDA_FLOOR

    def matches(self, spec: str) -> bool:
        build = BuildString(self.build)
        bare = rattler.PackageRecord(self.name, self.version, build, self.build_number, self.subdir)
        return parse_spec(spec).matches(bare)

    def needs(self, name: str) -> list[str]:
        """Those of its dependencies that are on the package `name`."""
        return [spec for spec in self.depends if name_in(spec) == name]


@dataclass(frozen=True)
class Shortfall:
    """A package that needs more than a CPU has."""

    record: Record
    missing: frozenset[str]
    evidence: Evidence | None = None


def from_rattler(record: rattler.RepoDataRecord, url: str, channel: str) -> Record:
    fields = json.loads(record.to_json())
    return Record(
        name=record.name.normalized,
        version=fields["version"],
        build=fields["build"],
        build_number=record.build_number,
        subdir=record.subdir,
        file_name=record.file_name,
        url=url,
        channel=channel,
        depends=tuple(record.depends),
        constrains=tuple(record.constrains),
        track_features=tuple(record.track_features),
        **{key: fields.get(key) for key in ("sha256", "md5", "size", "timestamp", "license")},
    )


@functools.lru_cache(maxsize=4096)
def parse_spec(spec: str) -> rattler.MatchSpec:
    try:
        return rattler.MatchSpec(spec)
    except (InvalidMatchSpecError, PackageNameMatcherParseError) as error:
        raise IsaforgeError(
            redact(f"{spec!r} is not a conda package spec: {error}"),
            'write a name, with a version if you like: numpy, "numpy<2.4"',
        ) from None


def channels_in(*specs: str) -> list[str]:
    """The channels that specs name, as in `conda-forge::numpy`."""
    return [channel for spec in specs if (channel := spec.rpartition("::")[0].strip())]


def name_in(spec: str) -> str:
    """The name of the package that a spec asks for."""
    return re.split(r"[\s<>=!~\[]", spec.rpartition("::")[2].strip())[0].lower()
