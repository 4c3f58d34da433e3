"""What `wheel tag` and `wheel bundle` have in common: wheels, and their level check."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from isaforge.cli.shared import EXISTING_FILE, Exit

if TYPE_CHECKING:
    from isaforge.audit.checks.level import Accepted


def _only_wheels(_context: object, _parameter: object, paths: tuple[Path, ...]) -> tuple[Path, ...]:
    for path in paths:
        if path.is_dir() or path.suffix != ".whl":
            pattern = (path if path.is_dir() else path.parent) / "*.whl"
            raise click.BadParameter(f"{path} is not a wheel. Name the wheels, as in {pattern}")
    return paths


wheels_argument = click.argument(
    "wheels",
    nargs=-1,
    required=True,
    metavar="WHEEL...",
    type=click.Path(exists=True, path_type=Path),
    callback=_only_wheels,
)
spec_option = click.option(
    "--spec",
    type=EXISTING_FILE,
    help="Let through the code that this spec's `accept` section names.",
)


def accepted_by(spec: Path | None) -> tuple[Accepted, ...]:
    if spec is None:
        return ()
    from isaforge.spec.reader import accepted_in

    return accepted_in(spec)


@contextmanager
def refusal_as_finding(document: Callable[[str], dict[str, object]] | None) -> Iterator[None]:
    """`document` makes what `--json` prints of a refusal."""
    from isaforge.audit.checks.level import LevelError
    from isaforge.report import terminal
    from isaforge.report.document import print_json

    try:
        yield
    except LevelError as refusal:
        terminal.error(refusal)
        if document:
            print_json(document(refusal.message))
        raise click.exceptions.Exit(Exit.FINDING) from None
