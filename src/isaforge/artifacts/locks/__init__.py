"""Files that fix an environment's packages, which an installer takes whatever its CPU."""

from __future__ import annotations

import re
from pathlib import Path

from isaforge.artifacts.lock_names import is_lock_name
from isaforge.artifacts.locks.conda import is_conda_lock, read_conda_lock
from isaforge.artifacts.locks.model import Lock
from isaforge.artifacts.locks.python import read_python_lock
from isaforge.artifacts.sources import PACKAGE_SUFFIXES
from isaforge.base.errors import IsaforgeError
from isaforge.base.text import decode, read_text

__all__ = ["Lock", "is_lock_file", "read_lock"]

_PYTHON_LOCK = re.compile(r"^(lock-version *=|version *= *\d(?s:.*)^\[\[package\]\])", re.M)
_EXPORTS = {
    "poetry.lock": "poetry export -f pylock.toml -o pylock.toml",
    "pdm.lock": "pdm export -f pylock -o pylock.toml",
    "Pipfile.lock": "pipenv requirements > pins.txt && uv pip compile pins.txt -o pylock.toml",
}


def is_lock_file(path: Path) -> bool:
    """Whether a file is named as a lock is, or begins as a lock or an export does."""
    if not path.is_file() or path.name.endswith(PACKAGE_SUFFIXES):
        return False
    if is_lock_name(path.name):
        return True
    with path.open("rb") as stream:
        head = decode(stream.read(1 << 16))
    return "\0" not in head and (is_conda_lock(head) or bool(_PYTHON_LOCK.search(head)))


def read_lock(path: Path, python: str | None = None, glibc: str | None = None) -> Lock:
    """The packages for this machine's system. `python` and `glibc` choose among wheels."""
    if export := _EXPORTS.get(path.name):
        message = f"{path} does not say where its packages are, so it cannot be audited"
        raise IsaforgeError(message, f"audit the environment, or an export: {export}")
    text = read_text(path)
    if path.name == "uv.lock" or path.suffix == ".toml" or _PYTHON_LOCK.search(text):
        return read_python_lock(path, text, python, glibc)
    return read_conda_lock(path, text)
