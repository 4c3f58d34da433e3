"""Whether a wheel's Python, ABI and platform tags fit a target, and if not, which does not."""

from __future__ import annotations

import functools
import platform
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from packaging import tags

from isaforge.artifacts.platform_tags import glibc_of
from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.findings import Finding
from isaforge.base.errors import IsaforgeError


@dataclass(frozen=True, kw_only=True)
class TagTarget:
    """Where a wheel is to be installed. What is None is as on this machine."""

    python: str | None = None
    """A version of CPython: `3.12`, or `3.14t` for a free-threaded one."""
    glibc: str | None = None

    def __post_init__(self) -> None:
        if self.python is not None and not re.fullmatch(r"3\.\d{1,2}t?", self.python):
            raise IsaforgeError(f"{self.python!r} is not a Python version", "give one such as 3.12")
        if self.glibc is not None and not re.fullmatch(r"2\.\d{1,3}", self.glibc):
            raise IsaforgeError(
                f"{self.glibc!r} is not a glibc version",
                "give one such as 2.17; `ldd --version` prints it",
            )


HOST = TagTarget()


def tag_misfits(name: WheelName, target: TagTarget = HOST) -> list[str]:
    """A sentence for each of a wheel's tags for which an installer would refuse it."""
    misfits = _python_misfit(name, target.python), _platform_misfit(name, target.glibc)
    return [misfit for misfit in misfits if misfit]


def is_for_another_platform(name: WheelName, target: TagTarget) -> bool:
    return _platform_misfit(name, target.glibc) is not None


def check_tags(audit: ArtifactAudit, target: TagTarget) -> Iterator[Finding]:
    """Wheels for other machines are audited every day, so only a named target can fail one."""
    if not (name := WheelName.of(audit.path)):
        return
    for misfit, named in [
        (_python_misfit(name, target.python), target.python),
        (_platform_misfit(name, target.glibc), target.glibc),
    ]:
        if misfit:
            message = f"{audit.title} cannot be installed {'there' if named else 'here'}: {misfit}."
            remedy = "get the wheel that was built for the target" if named else None
            yield Finding(audit.path, "tags", message, remedy, warning=not named)


def _python_misfit(name: WheelName, python: str | None) -> str | None:
    supported = _interpreters(python)
    if any((tag.interpreter, tag.abi) in supported for tag in name.tags):
        return None
    target = f"Python {python}" if python else "this Python ({}.{})".format(*sys.version_info)
    own = {interpreter for interpreter, abi in supported if abi != "abi3"}
    if any(tag.interpreter in own for tag in name.tags):
        return f"its ABI tag {name.abi} does not fit {target}"
    return f"its Python tag {name.python} does not fit {target}"


@functools.cache
def _interpreters(python: str | None) -> frozenset[tuple[str, str]]:
    """The pairs of Python tag and ABI tag that an installer takes."""
    if python is None:
        return frozenset((tag.interpreter, tag.abi) for tag in tags.sys_tags())
    version = _numbers(python)
    interpreter = "cp{}{}".format(*version)
    abi = interpreter + ("t" if python.endswith("t") else "m" if version < (3, 8) else "")
    supported = [
        *tags.cpython_tags(version, [abi], ["any"]),
        *tags.compatible_tags(version, interpreter, ["any"]),
    ]
    return frozenset((tag.interpreter, tag.abi) for tag in supported)


def _platform_misfit(name: WheelName, glibc: str | None) -> str | None:
    platforms = set(name.platform.split("."))
    fitting = {"linux_x86_64"} if glibc else _host_platforms()
    if platforms & {"any", *fitting}:
        return None
    needed = glibc_of(name.platform)
    library, version = ("glibc", glibc) if glibc else platform.libc_ver()
    if needed and library == "glibc" and needed > _numbers(version):
        holder = "the target" if glibc else "this machine"
        return "its tag needs glibc {}.{}, and {} has {}".format(*needed, holder, version)
    if needed and glibc:
        return None
    target = "x86-64 Linux with glibc" if glibc else "this machine"
    return f"its platform tag {name.platform} does not fit {target}"


@functools.cache
def _host_platforms() -> frozenset[str]:
    return frozenset(tags.platform_tags())


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))
