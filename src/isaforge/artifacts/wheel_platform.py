"""The Python and the system that wheels must suit."""

from __future__ import annotations

import functools
import platform
from dataclasses import dataclass
from pathlib import Path

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from isaforge.artifacts.subdirs import host_platform
from isaforge.artifacts.wheel_name import WheelName
from isaforge.base.errors import IsaforgeError
from isaforge.isa.host import host_is_x86_64

_USUAL_GLIBC = "2.28"
_MANYLINUX_ALIASES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
_SYSTEMS = {
    "linux-64": ("linux", "Linux", "posix", "x86_64"),
    "osx-64": ("darwin", "Darwin", "posix", "x86_64"),
    "win-64": ("win32", "Windows", "nt", "AMD64"),
}
_OLDEST_MACOS = (13, 0)


@dataclass(frozen=True)
class WheelPlatform:
    python: str
    """`3.12`, or `3.12.1` where the patch release is known."""
    glibc: str | None = None
    subdir: str | None = None
    """conda's name for the system, where that is not this machine's."""
    interpreter: Path | None = None
    """The Python itself, where it is on this machine."""
    free_threaded: bool = False

    @classmethod
    def of(
        cls, python: str | None, glibc: str | None = None, subdir: str | None = None
    ) -> WheelPlatform:
        """What is None is as on this machine, but always for x86-64."""
        own = platform.python_version()
        python = own if python is None or own.startswith(f"{python}.") else python
        if python.endswith("t"):
            remedy = "make an environment with that Python, and fit the environment"
            raise IsaforgeError("a file cannot be fitted for a free-threaded Python", remedy)
        subdir = subdir or ("linux-64" if glibc else host_platform())
        if subdir == host_platform() and host_is_x86_64() and not glibc:
            return cls(python)
        return cls(python, (glibc or _USUAL_GLIBC) if subdir == "linux-64" else None, subdir)

    @property
    def minor(self) -> str:
        return ".".join(self.python.split(".")[:2])

    def __str__(self) -> str:
        return f"Python {self.minor}" + (f" and glibc {self.glibc}" if self.glibc else "")

    def markers(self) -> dict[str, str]:
        """The environment markers in which the target may differ from this machine."""
        system = _SYSTEMS[self.subdir or ("linux-64" if self.glibc else host_platform())]
        names = "sys_platform", "platform_system", "os_name", "platform_machine"
        versions = {"python_version": self.minor, "python_full_version": self.full_version}
        return dict(zip(names, system, strict=True)) | versions

    @property
    def best_tag(self) -> str:
        """With two platforms, since installers differ on whether `linux_x86_64` comes first."""
        first, second = sorted(_tag_ranks(self), key=_tag_ranks(self).__getitem__)[:2]
        return f"{first}.{second.platform}"

    def rank(self, wheel: WheelName) -> int | None:
        """The rank of a wheel's best tag, 0 being the best, or None if pip would not take it."""
        ranks = _tag_ranks(self)
        fitting = (ranks[tag] for tag in wheel.tags if tag in ranks and not wheel.label)
        return min(fitting, default=None)

    def admits(self, requires_python: str | None) -> bool:
        try:
            return SpecifierSet(requires_python or "").contains(self.full_version, True)
        except InvalidSpecifier:
            return True  # As pip does.

    @property
    def full_version(self) -> str:
        """`3.12` stands for its newest patch release."""
        return self.python if self.python.count(".") > 1 else f"{self.python}.99"


@functools.cache
def _tag_ranks(target: WheelPlatform) -> dict[tags.Tag, int]:
    version = tuple(map(int, target.minor.split(".")))
    interpreter = "cp{}{}".format(*version)
    abi = interpreter + ("t" if target.free_threaded else "m" if version < (3, 8) else "")
    platforms = _platform_tags(target)
    in_order = [
        *tags.cpython_tags(version, [abi], platforms),
        *tags.compatible_tags(version, interpreter, platforms),
    ]
    return {tag: rank for rank, tag in reversed(list(enumerate(in_order)))}


def _platform_tags(target: WheelPlatform) -> list[str]:
    if target.glibc:
        minors = range(int(target.glibc.partition(".")[2]), 4, -1)
        names = ((f"manylinux_2_{minor}", _MANYLINUX_ALIASES.get(minor)) for minor in minors)
        return [*(f"{name}_x86_64" for pair in names for name in pair if name), "linux_x86_64"]
    if target.subdir == "osx-64":
        return list(tags.mac_platforms(_OLDEST_MACOS, "x86_64"))
    return ["win_amd64"] if target.subdir else list(tags.platform_tags())
