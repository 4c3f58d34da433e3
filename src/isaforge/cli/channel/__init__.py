"""`isaforge channel`"""

import click

from isaforge.cli.shared import LazyGroup, example


@click.group(
    "channel",
    cls=LazyGroup,
    prefix="isaforge.cli.channel.",
    names=("survey", "patch"),
    epilog=example("isaforge channel survey ./channel"),
)
def command() -> None:
    """Survey a whole channel or index, and gate what it publishes."""
