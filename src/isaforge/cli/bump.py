"""`isaforge bump`"""

from pathlib import Path

import click

from isaforge.cli.shared import PATH, Exit, example, json_option


@click.command(
    "bump",
    epilog=example(
        "isaforge bump spec.yaml",
        "isaforge bump spec.yaml 2.1.0",
        "isaforge bump spec.yaml --check",
    ),
)
@click.argument("spec_file", metavar="SPEC", type=PATH)
@click.argument("version", required=False)
@click.option("--check", is_flag=True, help="Change nothing, and exit 1 if a release is due.")
@json_option
def command(spec_file: Path, version: str | None, check: bool, as_json: bool) -> None:
    """Move a spec to another release, by default the newest.

    The version, the source, its checksum and the requirements that the release changed are
    updated, and the build number is reset. All else stays as you wrote it, comments too.
    """
    from isaforge.report import bump as report
    from isaforge.report.progress import TerminalProgress
    from isaforge.spec.bump import bump

    result = bump(spec_file, version, check=check, progress=TerminalProgress())
    (report.show_json if as_json else report.show)(result)
    if result.is_due and not result.written:
        raise click.exceptions.Exit(Exit.FINDING)
