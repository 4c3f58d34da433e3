"""`isaforge generate`"""

from pathlib import Path

import click

from isaforge.cli.shared import FOLDER, PATH, Exit, example, json_option


@click.command(
    "generate",
    epilog=example(
        "isaforge generate spec.yaml -o recipes", "isaforge generate spec.yaml -o recipes --check"
    ),
)
@click.argument("spec", type=PATH)
@click.option("-o", "--output", required=True, type=FOLDER, help="The folder to write to.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if the folder is stale.")
@click.option("--ci", type=click.Choice(["github"]), help="Also write a workflow for this service.")
@click.option("--force", is_flag=True, help="Replace files that someone else wrote or edited.")
@json_option
def command(
    spec: Path, output: Path, check: bool, ci: str | None, force: bool, as_json: bool
) -> None:
    """Write a spec's recipes, for building with other tools."""
    from isaforge.recipes.generate import plan_generation, write_generation
    from isaforge.report import generate as report
    from isaforge.spec.reader import read_spec

    generation = plan_generation(read_spec(spec), output, ci)
    if not check:
        write_generation(generation, force=force)
    (report.show_json if as_json else report.show)(generation, written=not check)
    if check and not generation.is_current:
        raise click.exceptions.Exit(Exit.FINDING)
