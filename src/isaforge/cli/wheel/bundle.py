"""`isaforge wheel bundle`"""

from pathlib import Path

import click

from isaforge.cli.shared import FOLDER, example, json_option
from isaforge.cli.wheel.options import accepted_by, refusal_as_finding, spec_option, wheels_argument


@click.command(
    "bundle",
    epilog=example(
        "isaforge wheel bundle wheels/*.whl -o dist",
        "isaforge wheel bundle polars*.whl --python-from polars-lts-cpu --name polars -o dist",
    ),
)
@wheels_argument
@click.option("-o", "--output", type=FOLDER, required=True, help="The folder to write to.")
@click.option("--split", is_flag=True, help="Write a front wheel, and a runtime wheel a level.")
@click.option(
    "--python-from",
    metavar="WHEEL",
    help="Where Python files, data or metadata differ, keep this wheel's. "
    "Give its path, its project's name or its level.",
)
@click.option("--name", help="Give the bundled project this name.")
@spec_option
@json_option
def command(
    wheels: tuple[Path, ...],
    output: Path,
    split: bool,
    python_from: str | None,
    name: str | None,
    spec: Path | None,
    as_json: bool,
) -> None:
    """Merge a release's wheels into one that chooses at import.

    The bundle is an ordinary wheel, for PyPI and any installer. It loads the highest build that the
    CPU runs; ISAFORGE_LEVEL=v2 forces a lower one. Below its lowest build the import raises an
    ImportError, so bundling one wheel alone puts that in the place of its crash.
    """
    from isaforge.report.document import print_json
    from isaforge.report.progress import TerminalProgress
    from isaforge.report.wheels.files import bundle_document, refused_bundle_document, show_bundle
    from isaforge.wheels.bundle import BundleOptions, bundle_wheels

    options = BundleOptions(split, python_from, name, accepted_by(spec))
    with refusal_as_finding(refused_bundle_document if as_json else None):
        result = bundle_wheels(wheels, output, options, TerminalProgress())
    if as_json:
        print_json(bundle_document(result))
    else:
        show_bundle(result)
