"""The machines that an environment is fitted to."""

from __future__ import annotations

import re
from dataclasses import dataclass

from isaforge.base.errors import IsaforgeError
from isaforge.isa.cpu import Cpu


@dataclass(frozen=True)
class Machines:
    """What is left as None is taken from the user's file, and then from this machine."""

    cpus: tuple[Cpu, ...]
    python: str | None = None
    """Such as `3.12`."""
    glibc: str | None = None
    """Such as `2.28`. Giving one means that the machines run Linux."""

    def __post_init__(self) -> None:
        if self.python is not None and not re.fullmatch(r"3\.\d{1,2}(t|\.\d+)?", self.python):
            raise IsaforgeError(f"{self.python!r} is not a Python version", "give one such as 3.12")
        if self.glibc is not None and not re.fullmatch(r"2\.\d{1,3}", self.glibc):
            remedy = "give one such as 2.17; `ldd --version` prints it"
            raise IsaforgeError(f"{self.glibc!r} is not a glibc version", remedy)
