"""conda's names for the x86-64 platforms."""

from __future__ import annotations

import sys

X86_PLATFORMS = ("linux-64", "osx-64", "win-64")


def host_platform() -> str:
    """The x86-64 platform of this machine's operating system, whatever its own CPU is."""
    return {"darwin": "osx-64", "win32": "win-64"}.get(sys.platform, "linux-64")
