"""The exceptions that a maintainer makes to the level check."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from isaforge.base.errors import IsaforgeError


@dataclass(frozen=True)
class Accepted:
    """Code that may need more than its level: a file, a symbol, or a symbol in a file.

    Both are glob patterns. A file's pattern may leave out any leading folders, so that one
    pattern serves a wheel and a conda package.
    """

    reason: str
    file: str | None = None
    symbol: str | None = None

    def __post_init__(self) -> None:
        if not self.file and not self.symbol:
            raise IsaforgeError("an exception to the level check names no file and no symbol")

    def covers(self, path: str) -> bool:
        """Whether it applies in the file at `path`."""
        return not self.file or fnmatchcase(f"/{path}", f"*/{self.file.lstrip('/')}")

    def __str__(self) -> str:
        return " in ".join(filter(None, [self.symbol, self.file]))


def symbols_accepted_in(path: str, accepted: Iterable[Accepted]) -> tuple[str, ...]:
    return tuple(each.symbol for each in accepted if each.symbol and each.covers(path))
