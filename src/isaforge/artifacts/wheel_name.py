"""Wheel file names, with the variant label of PEP 825 that `packaging` refuses."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from packaging.tags import Tag, parse_tag
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from isaforge.base.errors import IsaforgeError

# A build tag starts with a digit and a Python tag never does, so six parts have one reading.
_NAME = re.compile(
    r"""(?P<distribution>[A-Za-z0-9_.]+) - (?P<version>[A-Za-z0-9_.!+]+) (?:-(?P<build>\d[\w.+]*))?
    - (?P<python>[A-Za-z][\w.]*) - (?P<abi>[\w.]+) - (?P<platform>[\w.]+)
    (?:-(?P<label>[0-9a-z_.]+))? \.whl""",
    re.VERBOSE | re.ASCII,
)


@dataclass(frozen=True)
class WheelName:
    """The parts of a wheel's file name, each as it is spelled there."""

    distribution: str
    version: str
    build: str | None
    python: str
    abi: str
    platform: str
    label: str | None = None

    @classmethod
    def parse(cls, filename: str) -> WheelName:
        match = _NAME.fullmatch(filename)
        if not match or not _is_valid(match):
            raise IsaforgeError(
                f"{filename} is not the name of a wheel",
                "give it back its name, NAME-VERSION-PYTHON-ABI-PLATFORM[-LABEL].whl",
            )
        return cls(**match.groupdict())

    @property
    def name(self) -> str:
        """The project's normalised name."""
        return canonicalize_name(self.distribution)

    @property
    def tags(self) -> frozenset[Tag]:
        return parse_tag(f"{self.python}-{self.abi}-{self.platform}")

    @property
    def variants_filename(self) -> str:
        """The file in which an index lists the variants of this release."""
        return f"{self.name.replace('-', '_')}-{Version(self.version)}-variants.json"

    def with_label(self, label: str | None) -> WheelName:
        return replace(self, label=label)

    def __str__(self) -> str:
        tags = self.python, self.abi, self.platform
        parts = self.distribution, self.version, self.build, *tags, self.label
        return "-".join(filter(None, parts)) + ".whl"


def _is_valid(match: re.Match[str]) -> bool:
    try:
        Version(match["version"])
    except InvalidVersion:
        return False
    return all(all(match[tag].split(".")) for tag in ("python", "abi", "platform"))
