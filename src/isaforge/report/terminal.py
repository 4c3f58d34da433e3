"""The terminal: results on standard output, progress and errors on standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence

from rich.console import Console
from rich.text import Text

from isaforge.base.errors import InvalidInputError, IsaforgeError
from isaforge.base.text import printable, redact

GOOD, BAD, UNSURE, QUIET = "green", "bold red", "yellow", "dim"

_PIPE_WIDTH = 200


def console(*, stderr: bool = False) -> Console:
    """A console that never reads markup, and does not squeeze tables that go to a pipe."""
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _PIPE_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def styled(text: str, style: str = "") -> Text:
    """Any text, a user's included, made safe to show."""
    return Text(printable(redact(text)), style)


def say(*parts: str | Text, stderr: bool = False) -> None:
    """Print one line, unwrapped so that commands and paths in it can be copied."""
    console(stderr=stderr).print(Text.assemble(*map(_as_text, parts)), soft_wrap=True)


def table(headers: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    from rich import box
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        grid.add_column(styled(header), overflow="fold")
    for row in rows:
        grid.add_row(*map(_as_text, row))
    out = console()
    for segments in out.render_lines(grid, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        out.print(line, soft_wrap=True)


def fields(values: Mapping[str, str | Text]) -> None:
    """Print labelled values in two columns, leaving out the empty ones."""
    out = console()
    shown = {label: _as_text(value) for label, value in values.items() if value}
    width = max(map(len, shown)) + 4
    for label, value in shown.items():
        for index, line in enumerate(value.wrap(out, max(out.width - width, 20))):
            line.rstrip()
            say(styled(("" if index else f"  {label}").ljust(width), QUIET), line)


def next_step(remedy: str, *, stderr: bool = False) -> None:
    say(styled("  Next: ", "bold"), remedy, stderr=stderr)


def warning(message: str) -> None:
    say(styled("warning: ", UNSURE), message, stderr=True)


def error(failure: IsaforgeError) -> None:
    for fault in failure.problems if isinstance(failure, InvalidInputError) else [failure]:
        say(styled("error: ", BAD), str(fault), stderr=True)
        if fault.remedy:
            next_step(fault.remedy, stderr=True)


def _as_text(part: str | Text) -> Text:
    return styled(part) if isinstance(part, str) else part
