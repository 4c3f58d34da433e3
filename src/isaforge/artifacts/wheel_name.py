"""Wheel file names, with the variant label of PEP 825 that `packaging` refuses."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import PurePath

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
    def of(cls, path: str | PurePath) -> WheelName | None:
        """The name of the file at `path`, if it is a wheel's."""
        match = _NAME.fullmatch(PurePath(path).name)
        return cls(**match.groupdict()) if match and _is_valid(match) else None

    @classmethod
    def parse(cls, filename: str) -> WheelName:
        if name := cls.of(filename):
            return name
        raise IsaforgeError(
            f"{filename} is not the name of a wheel",
            "give it back its name, NAME-VERSION-PYTHON-ABI-PLATFORM[-LABEL].whl",
        )

    @property
    def name(self) -> str:
        """The project's normalised name."""
        return canonicalize_name(self.distribution)

    @property
    def tags(self) -> frozenset[Tag]:
        return parse_tag(f"{self.python}-{self.abi}-{self.platform}")

    @property
    def system(self) -> str:
        """The platform without its version: `linux_x86_64` for every manylinux."""
        return re.sub(r"^many|(?<=linux)\d+|(_\d+){2}(?=_)", "", self.platform.split(".")[0])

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
