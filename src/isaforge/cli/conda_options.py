"""The options that the commands over conda channels share."""

import click

from isaforge.artifacts.subdirs import X86_PLATFORMS, host_platform

channel_option = click.option(
    "-c",
    "--channel",
    "channels",
    metavar="CHANNEL",
    multiple=True,
    help="A channel's name, address or folder. Repeat it, the most preferred first.",
)
override_option = click.option(
    "--override-channels",
    "override",
    is_flag=True,
    help="Leave out the channels of your conda configuration.",
)
platform_option = click.option(
    "--platform",
    type=click.Choice(X86_PLATFORMS),
    default=host_platform,
    help="The conda platform.  [default: this machine's]",
)
