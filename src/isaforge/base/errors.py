"""The errors that isaforge raises. Each names its cause and, where there is one, the next step."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass


class IsaforgeError(Exception):
    """The job could not be done. `remedy` is what the user can do about it."""

    def __init__(self, message: str, remedy: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.remedy = remedy


@dataclass(frozen=True)
class Problem:
    """One fault at one place in a user's file."""

    file: str
    line: int | None
    message: str
    remedy: str | None = None

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.message}"


class InvalidInputError(IsaforgeError):
    """A user's files have faults, all of which are reported together."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__("\n".join(map(str, self.problems)))

    def __reduce__(self) -> tuple[type[InvalidInputError], tuple[tuple[Problem, ...]]]:
        return type(self), (self.problems,)


def refuse_newer(origin: object, found: int, supported: int) -> None:
    """Stop at a stored format's version that this release does not know."""
    if found > supported:
        message = f"{origin} was written by a newer isaforge (version {found} of its format)"
        raise IsaforgeError(message, "upgrade isaforge")


def did_you_mean(word: str, choices: Iterable[str]) -> str | None:
    """A remedy that offers the choice nearest to a mistyped word, if any is near."""
    import difflib

    nearest = difflib.get_close_matches(word, sorted(choices), n=1)
    return f"did you mean {nearest[0]}?" if nearest else None
