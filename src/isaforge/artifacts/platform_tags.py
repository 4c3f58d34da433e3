"""manylinux tags, and the versions of glibc that they stand for."""

from __future__ import annotations

import re

_LEGACY_GLIBC = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}


def glibc_of(platform: str) -> tuple[int, int] | None:
    """The oldest glibc that a tag, or a wheel name's dotted set of tags, accepts on x86-64."""
    versions = [
        (int(match[2]), int(match[3])) if match[2] else _LEGACY_GLIBC.get(match[1])
        for match in re.finditer(r"(manylinux(?:_(\d+)_(\d+)|\d+))_x86_64", platform)
    ]
    return min(filter(None, versions), default=None)


def manylinux_tag(glibc: str) -> str:
    return f"manylinux_{glibc.replace('.', '_')}_x86_64"
