"""The Python that a wheel is installed for, which need not be the one that runs isaforge."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import packaging
from packaging.utils import canonicalize_name, canonicalize_version

from isaforge.artifacts.environments import active_environment
from isaforge.artifacts.wheel_name import WheelName
from isaforge.base.errors import IsaforgeError
from isaforge.base.process import run

# Its own pip has the last word on tags. Without one, it borrows our `packaging`.
_DESCRIBE = """
import importlib.metadata, importlib.util, json, platform, sys, sysconfig
installed = [(each.metadata["Name"], each.version) for each in importlib.metadata.distributions()]
has_pip = bool(importlib.util.find_spec("pip"))
if has_pip:
    from pip._vendor.packaging.markers import default_environment
    from pip._vendor.packaging.tags import sys_tags
else:
    sys.path.append(sys.argv[1])
    from packaging.markers import default_environment
    from packaging.tags import sys_tags
tags, folders = list(map(str, sys_tags())), sysconfig.get_paths()
markers = default_environment()
print(json.dumps([platform.python_version(), tags, installed, has_pip, markers, folders]))
"""


@dataclass(frozen=True)
class Interpreter:
    path: Path
    version: str
    tags: Mapping[str, int]
    """The rank of each tag that it accepts; 0 is the best."""
    installed: frozenset[tuple[str, str]]
    """The normalised name and version of each project that it has."""
    has_pip: bool
    markers: Mapping[str, str] = field(default_factory=dict)
    """The values of the environment markers."""
    sites: tuple[Path, ...] = ()
    """The folders that packages are installed in."""
    scripts: Path = Path()

    def rank(self, wheel: WheelName) -> int | None:
        """The rank of a wheel's best tag, or None if no tag fits."""
        ranks = (self.tags.get(str(tag)) for tag in wheel.tags)
        return min((rank for rank in ranks if rank is not None), default=None)

    def has_release_of(self, wheel: WheelName) -> bool:
        return _release(wheel.name, wheel.version) in self.installed

    def pip(self) -> list[str]:
        if self.has_pip:
            return [str(self.path), "-m", "pip"]
        return [sys.executable, "-m", "pip", "--python", str(self.path)]


def find_interpreter(python: str | None = None) -> Interpreter:
    """The named program or environment's Python, or else the active environment's."""
    if python is None:
        path = python_in(active_environment()) or Path(sys.executable)
    elif found := python_in(Path(python)) or shutil.which(python):
        path = Path(found)
    else:
        raise IsaforgeError(f"there is no Python at {python}", "name a Python, or its environment")
    our_packages = Path(packaging.__file__).parents[1]
    result = run([path, "-I", "-c", _DESCRIBE, our_packages])
    try:
        version, tags, installed, has_pip, markers, folders = json.loads(
            result.stdout.splitlines()[-1]
        )
    except (ValueError, IndexError):
        cause = result.last_words or "it gave no answer"
        raise IsaforgeError(
            f"cannot ask {path} which wheels it takes: {cause}", "name a Python of 3.8 or later"
        ) from None
    ranks = {tag: rank for rank, tag in reversed(list(enumerate(tags)))}
    releases = frozenset(_release(*each) for each in installed if all(each))
    sites = tuple(dict.fromkeys(Path(folders[each]).resolve() for each in ("purelib", "platlib")))
    scripts = Path(folders["scripts"])
    return Interpreter(path.absolute(), version, ranks, releases, has_pip, markers, sites, scripts)


def _release(name: str, version: str) -> tuple[str, str]:
    return canonicalize_name(name), canonicalize_version(version)


def python_in(prefix: Path) -> Path | None:
    places = (prefix / place for place in ("bin/python", "Scripts/python.exe", "python.exe"))
    return next((place for place in places if place.is_file()), None)
