"""What an installer takes for one project."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Distribution:
    name: str
    version: str
    kind: Literal["wheel", "sdist", "direct", "present"]
    """`sdist`: the release has no wheel for the target. `direct`: a folder, a repository or a
    source archive that was named by its address. `present`: it is installed already."""
    file_name: str = ""
    """Of a wheel."""
    url: str = field(default="", compare=False, repr=False)
    checksum: str | None = field(default=None, compare=False)
    size: int | None = field(default=None, compare=False)
