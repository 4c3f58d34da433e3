"""Finding the programs that isaforge calls."""

from __future__ import annotations

import os
import shutil
import sysconfig
from pathlib import Path

from isaforge.base.errors import IsaforgeError


def search_path() -> str:
    """PATH, followed by our own environment's scripts, which PATH need not name."""
    return os.pathsep.join([os.environ.get("PATH", os.defpath), sysconfig.get_path("scripts")])


def find_program(name: str) -> Path | None:
    found = shutil.which(name, path=search_path())
    return Path(found) if found else None


def require_program(name: str, remedy: str) -> Path:
    """Find a program, or fail with `remedy`, which says how to install it."""
    if found := find_program(name):
        return found
    raise IsaforgeError(f"{name} is not installed, or not on PATH", remedy)
