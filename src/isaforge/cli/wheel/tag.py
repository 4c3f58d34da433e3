"""`isaforge wheel tag`"""

from pathlib import Path

import click

from isaforge.cli.shared import FOLDER, LEVEL, example, json_option
from isaforge.cli.wheel.options import accepted_by, refusal_as_finding, spec_option, wheels_argument


@click.command("tag", epilog=example("isaforge wheel tag build-v3/*.whl --level v3 -o wheels"))
@wheels_argument
@click.option("--level", type=LEVEL, required=True, help="The level that they were built for.")
@click.option("-o", "--output", type=FOLDER, help="Where to write; by default beside each wheel.")
@spec_option
@json_option
def command(
    wheels: tuple[Path, ...], level: int, output: Path | None, spec: Path | None, as_json: bool
) -> None:
    """Audit wheels, and write copies with a level's variant label.

    A v1 wheel stays plain, so that pip takes it. If a wheel needs more than the level, nothing is
    written and the exit status is 1. Label last: auditwheel cannot read a labelled name.
    """
    from isaforge.report.document import print_json
    from isaforge.report.progress import TerminalProgress
    from isaforge.report.wheels.files import refused_tag_document, show_tagged, tagged_document
    from isaforge.wheels.tag import tag_wheels

    with refusal_as_finding(refused_tag_document if as_json else None):
        tagged = tag_wheels(wheels, level, output, accepted_by(spec), TerminalProgress())
    if as_json:
        print_json(tagged_document(tagged))
    else:
        show_tagged(tagged)
