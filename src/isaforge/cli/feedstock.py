"""`isaforge feedstock`"""

from pathlib import Path

import click

from isaforge.cli.shared import EXISTING_FILE, LEVELS, Exit, example, json_option
from isaforge.isa.features import DEFAULT_LEVELS


@click.command(
    "feedstock",
    epilog=example(
        "isaforge feedstock hdf5-feedstock --diff",
        "isaforge feedstock hdf5-feedstock --levels 1,3 --platforms linux-64 --rerender",
        "isaforge feedstock feedstocks/* --check",
    ),
)
@click.argument("folders", nargs=-1, required=True, metavar="DIR...", type=Path)
@click.option("--levels", type=LEVELS, help="The levels to add.  [default: 1,2,3]")
@click.option("--drop", type=LEVELS, help="The levels to stop building.")
@click.option("--platforms", metavar="NAME,...", help="Level only these, as in linux-64,osx-64.")
@click.option("--remove", is_flag=True, help="Take isaforge's edits out again.")
@click.option("--diff", is_flag=True, help="Print the patch, and write nothing.")
@click.option("--check", is_flag=True, help="Exit 1 if a change is due, and write nothing.")
@click.option("--no-verify", is_flag=True, help="Do not render the recipe before and after.")
@click.option("--rerender", is_flag=True, help="Then run `conda-smithy rerender`.")
@click.option(
    "--pinning",
    type=EXISTING_FILE,
    help="conda-forge's conda_build_config.yaml, to use in place of the newest.",
)
@json_option
def command(
    folders: tuple[Path, ...],
    levels: tuple[int, ...] | None,
    drop: tuple[int, ...] | None,
    platforms: str | None,
    remove: bool,
    diff: bool,
    check: bool,
    no_verify: bool,
    rerender: bool,
    pinning: Path | None,
    as_json: bool,
) -> None:
    """Add levels to conda-forge feedstocks, in place.

    DIR is a feedstock, or the folder of a meta.yaml or recipe.yaml. Only the lines that must
    change do, and the result needs nothing of isaforge. A recipe that cannot be edited safely is
    left alone, with exit status 2.
    """
    from isaforge.feedstock.edit.changes import Request
    from isaforge.feedstock.parse.platforms import parse_platforms
    from isaforge.feedstock.results import Refusal
    from isaforge.feedstock.update import Steps, update_feedstocks
    from isaforge.report.document import print_json
    from isaforge.report.feedstock import feedstock_document, show_feedstocks
    from isaforge.report.progress import TerminalProgress

    _refuse_contradictions(levels or (), drop or (), remove)
    if remove and platforms:
        raise click.UsageError("--remove takes every level out; --platforms alone keeps some")
    if rerender and (diff or check):
        raise click.UsageError("--rerender writes files, which --diff and --check do not")
    only = () if platforms is None else parse_platforms(platforms)
    request = Request(levels or (() if drop else DEFAULT_LEVELS), drop or (), remove, only)
    steps = Steps(not no_verify, not (diff or check), rerender, pinning)
    results = list(update_feedstocks(folders, request, steps, TerminalProgress()))
    if as_json:
        print_json(feedstock_document(results))
    else:
        show_feedstocks(results, as_patch=diff)
    done = [result for result in results if not isinstance(result, Refusal)]
    if len(done) < len(results) or any(result.rerender_failure for result in done):
        raise click.exceptions.Exit(Exit.INCOMPLETE)
    if check and any(result.edit.changes for result in done):
        raise click.exceptions.Exit(Exit.FINDING)


def _refuse_contradictions(levels: tuple[int, ...], drop: tuple[int, ...], remove: bool) -> None:
    if remove and (levels or drop):
        raise click.UsageError("--remove takes every level out, so it needs no --levels or --drop")
    if 1 in drop:
        raise click.UsageError("v1 cannot be dropped: it is what old and unknown CPUs install")
    if both := set(levels) & set(drop):
        raise click.UsageError(f"v{min(both)} is in both --levels and --drop")
