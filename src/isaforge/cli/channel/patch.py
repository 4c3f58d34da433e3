"""`isaforge channel patch`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from isaforge.base.errors import IsaforgeError
from isaforge.cli.channel.options import survey_options
from isaforge.cli.shared import FOLDER, Exit, example, json_option
from isaforge.levels.names import CONDA_FORGE_GATE, LEVEL_GATE

if TYPE_CHECKING:
    from isaforge.survey.run import SurveyOptions

_GATES = {"isaforge": LEVEL_GATE, "conda-forge": CONDA_FORGE_GATE}


@click.command(
    "patch",
    epilog=example(
        "isaforge channel patch ./channel -o patches",
        "isaforge channel patch ./channel --apply",
        "isaforge channel patch ./channel --undo",
    ),
)
@click.argument("channel")
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    type=FOLDER,
    help="Write the patch instructions, the same as YAML, and the gate's packages here.",
)
@click.option("--apply", is_flag=True, help="Patch a local channel's index, and add the gate.")
@click.option("--undo", is_flag=True, help="Take back all that --apply did.")
@click.option(
    "--gate",
    type=click.Choice(list(_GATES)),
    default="isaforge",
    show_default=True,
    help="Whose gate to depend on. conda-forge's knows only whole levels, and is not added.",
)
@survey_options
@json_option
def command(
    channel: str,
    output: Path | None,
    apply: bool,
    undo: bool,
    gate: str,
    options: SurveyOptions,
    as_json: bool,
) -> None:
    """Gate each conda package that needs more than it claims.

    CHANNEL is a folder or a URL, and is surveyed as far as needed. Solvers then pass over a gated
    package on CPUs that cannot run it. Package files are never changed.
    """
    from isaforge.report.conda.patch import patch_document, show_patch
    from isaforge.report.document import print_json
    from isaforge.report.progress import TerminalProgress
    from isaforge.survey.patch.apply import apply_patch, local_channel
    from isaforge.survey.patch.plan import open_patch, write_patch
    from isaforge.survey.published import Selection

    if undo:
        if output or apply or options.selection != Selection():
            raise IsaforgeError("--undo takes back the whole patch", "give it only the channel")
        _undo(channel, as_json)
        return
    if not (output or apply):
        remedy = "write it with -o DIR, or patch the channel itself with --apply"
        raise IsaforgeError("there is nowhere to put the patch", remedy)

    folder = local_channel(channel) if apply else None
    with open_patch(channel, options, _GATES[gate], TerminalProgress()) as patch:
        if output:
            write_patch(patch, output)
        applied = apply_patch(patch, folder, TerminalProgress()) if folder else None
        if as_json:
            print_json(patch_document(patch, output, applied))
        else:
            show_patch(patch, output, applied)
    if patch.tally.unreadable or patch.left:
        raise click.exceptions.Exit(Exit.INCOMPLETE if patch.tally.unreadable else Exit.FINDING)


def _undo(channel: str, as_json: bool) -> None:
    from isaforge.report.conda.patch import show_undone, undo_document
    from isaforge.report.document import print_json
    from isaforge.report.progress import TerminalProgress
    from isaforge.survey.patch.apply import local_channel, undo_patch

    undone = undo_patch(local_channel(channel), TerminalProgress())
    if as_json:
        print_json(undo_document(channel, undone))
    else:
        show_undone(channel, undone)
