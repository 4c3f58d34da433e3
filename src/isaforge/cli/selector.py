"""`isaforge selector`"""

from __future__ import annotations

from pathlib import Path

import click

from isaforge.cli.conda_options import channel_option, override_option, platform_option
from isaforge.cli.shared import LEVELS, PATH, Exit, example, json_option


@click.command(
    "selector",
    epilog=example(
        "isaforge selector tensorflow -c conda-forge -o channel",
        'isaforge selector "numpy<3" -c conda-forge --python 3.12 -o channel',
    ),
)
@click.argument("spec", metavar="PACKAGE")
@channel_option
@override_option
@click.option(
    "-o",
    "--output",
    "folder",
    metavar="DIR",
    type=PATH,
    default="channel",
    show_default=True,
    help="The channel to write. It may hold other packages' selectors.",
)
@click.option(
    "--levels", type=LEVELS, default="1,2,3", show_default=True, help="The levels to serve."
)
@click.option(
    "--python",
    "pythons",
    metavar="X.Y",
    multiple=True,
    help="A Python to serve. Repeat it for more.  [default: each supported one that has a build]",
)
@click.option("--cuda", metavar="VERSION", help="Select CUDA builds, for a driver of this CUDA.")
@platform_option
@json_option
def command(
    spec: str,
    channels: tuple[str, ...],
    override: bool,
    folder: Path,
    levels: tuple[int, ...],
    pythons: tuple[str, ...],
    cuda: str | None,
    platform: str,
    as_json: bool,
) -> None:
    """Write a channel that gives each CPU the newest build that runs.

    The package's whole environment is audited at each level, and a dependency that needs too much
    is held back. Exits 1 where a level has no build that runs.
    """
    from isaforge.fit.selector import SelectorRequest, make_selector
    from isaforge.report.conda import selector as report
    from isaforge.report.document import print_json
    from isaforge.report.progress import TerminalProgress

    versions = tuple(version.strip() for word in pythons for version in word.split(","))
    request = SelectorRequest(spec, channels, levels, versions, cuda, platform, override)
    selector = make_selector(request, folder, TerminalProgress())
    if as_json:
        print_json(report.document(selector))
    else:
        report.show(selector)
    raise click.exceptions.Exit(Exit.OK if selector.complete else Exit.FINDING)
