"""`isaforge init`"""

from pathlib import Path

import click

from isaforge.cli.shared import FILE, example, json_option


@click.command(
    "init",
    epilog=example("isaforge init . -o spec.yaml", "isaforge init hnswlib==0.8.0 -o hnswlib.yaml"),
)
@click.argument("source")
@click.option("-o", "--output", required=True, type=FILE, help="The spec to write.")
@click.option("--force", is_flag=True, help="Replace the spec if it exists.")
@json_option
def command(source: str, output: Path, force: bool, as_json: bool) -> None:
    """Write a spec for a project.

    SOURCE is a folder, a source archive or its URL, or a name on PyPI. Where a Python project does
    not write its metadata down, its build backend is run to get it.
    """
    from isaforge.report import init as report
    from isaforge.report.progress import TerminalProgress
    from isaforge.spec.init import init
    from isaforge.spec.model import DEFAULT_CHANNELS

    new = init(source, output, force=force, channels=DEFAULT_CHANNELS, progress=TerminalProgress())
    (report.show_json if as_json else report.show)(new)
