"""Progress on standard error: bars on a terminal, plain lines in a log."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.progress
from rich.filesize import decimal
from rich.text import Text

from isaforge.base.progress import Progress
from isaforge.report import terminal


class _Amount(rich.progress.ProgressColumn):
    def render(self, task: rich.progress.Task) -> Text:
        if task.total is None:
            return Text()
        spell = decimal if task.fields["in_bytes"] else str
        return Text(f"{spell(int(task.completed))} of {spell(int(task.total))}")


class TerminalProgress(Progress):
    """Tasks may nest, and may run in several threads."""

    def __init__(self) -> None:
        self._console = terminal.console(stderr=True)
        self._lock = threading.Lock()
        self._bars = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            _Amount(),
            rich.progress.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
        )

    def note(self, message: str) -> None:
        self._console.print(terminal.styled(message), soft_wrap=True)

    def warn(self, message: str) -> None:
        line = Text.assemble(("warning: ", terminal.UNSURE), terminal.styled(message))
        self._console.print(line, soft_wrap=True)

    @contextmanager
    def task(
        self, description: str, total: int | None = None, *, in_bytes: bool = False
    ) -> Iterator[Callable[[int], None]]:
        if not self._console.is_terminal:
            self.note(description)
            yield lambda amount: None
            return
        with self._lock:
            label = terminal.styled(description).plain
            bar = self._bars.add_task(label, total=total, in_bytes=in_bytes)
            self._bars.start()
        try:
            yield lambda amount: self._bars.advance(bar, amount)
        finally:
            with self._lock:
                self._bars.remove_task(bar)
                if not self._bars.tasks:
                    self._bars.stop()
