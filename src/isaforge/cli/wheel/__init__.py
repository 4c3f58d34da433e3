"""`isaforge wheel`"""

import click

from isaforge.cli.shared import LazyGroup, example


@click.group(
    "wheel",
    cls=LazyGroup,
    prefix="isaforge.cli.wheel.",
    names=("tag", "index", "bundle", "install", "to-conda"),
    epilog=example("isaforge wheel bundle wheels/*.whl -o dist"),
)
def command() -> None:
    """Label, index, bundle, install and convert wheels."""
