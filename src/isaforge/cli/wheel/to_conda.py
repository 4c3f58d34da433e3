"""`isaforge wheel to-conda`"""

from __future__ import annotations

from pathlib import Path

import click

from isaforge.cli.shared import PATH, example, json_option


def _pairs(context: object, parameter: object, values: tuple[str, ...]) -> dict[str, str]:
    from packaging.utils import canonicalize_name

    pairs = [value.split("=") for value in values]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise click.BadParameter("write two names, as in torch=pytorch")
    return {canonicalize_name(pypi.strip()): conda.strip() for pypi, conda in pairs}


@click.command(
    "to-conda",
    epilog=example("isaforge wheel to-conda polars-*.whl polars_lts_cpu-*.whl -o channel"),
)
@click.argument("wheels", metavar="WHEEL...", nargs=-1, required=True, type=PATH)
@click.option(
    "-o",
    "--output",
    "folder",
    metavar="DIR",
    type=PATH,
    default="channel",
    show_default=True,
    help="The channel to add the packages to.",
)
@click.option("--name", help="The conda name.  [default: the name that the wheels' begin with]")
@click.option(
    "-c",
    "--channel",
    "channels",
    metavar="CHANNEL",
    multiple=True,
    default=["conda-forge"],
    show_default=True,
    help="Where the dependencies are to come from.",
)
@click.option(
    "--map",
    "renamed",
    metavar="PYPI=CONDA",
    multiple=True,
    callback=_pairs,
    help="The conda name of a dependency.",
)
@json_option
def command(
    wheels: tuple[Path, ...],
    folder: Path,
    name: str | None,
    channels: tuple[str, ...],
    renamed: dict[str, str],
    as_json: bool,
) -> None:
    """Turn wheels into conda packages, each gated by its real needs."""
    from isaforge.conda.from_wheels.convert import ConversionOptions, convert_wheels
    from isaforge.report.conda import to_conda as report
    from isaforge.report.document import print_json
    from isaforge.report.progress import TerminalProgress

    options = ConversionOptions(name, channels, renamed)
    conversion = convert_wheels(wheels, folder, options, TerminalProgress())
    if as_json:
        print_json(report.document(conversion))
    else:
        report.show(conversion)
