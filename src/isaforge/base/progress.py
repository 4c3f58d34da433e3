"""How the library tells its caller what it is doing, without printing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """Hears of a job's steps. This one ignores them; the command line's shows them."""

    def note(self, message: str) -> None:
        """A step worth a line of its own."""

    def warn(self, message: str) -> None:
        """Something that the user should know, and that does not stop the job."""

    @contextmanager
    def task(
        self, description: str, total: int | None = None, *, in_bytes: bool = False
    ) -> Iterator[Callable[[int], None]]:
        """A stretch of work. Yields the function to call with each amount that is done."""
        yield lambda amount: None


SILENT = Progress()
