"""`isaforge generate`"""

from pathlib import Path

import click

from isaforge.cli.shared import FOLDER, PATH, Exit, example, json_option


@click.command(
    "generate",
    epilog=example(
        "isaforge generate spec.yaml -o ujson-feedstock --feedstock",
        "isaforge generate spec.yaml -o recipes --ci github",
        "isaforge generate spec.yaml -o recipes --check",
    ),
)
@click.argument("spec", type=PATH)
@click.option("-o", "--output", required=True, type=FOLDER, help="The folder to write to.")
@click.option("--feedstock", is_flag=True, help="Write a conda-forge feedstock, and nothing else.")
@click.option(
    "--format",
    "recipe_format",
    type=click.Choice(["recipe.yaml", "meta.yaml"]),
    help="The feedstock's format.  [default: as it is, or recipe.yaml]",
)
@click.option(
    "--platforms",
    metavar="NAME,...",
    help="Where the feedstock has levels.  [default: as it is, or linux-64,osx-64]",
)
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if the folder is stale.")
@click.option("--ci", type=click.Choice(["github"]), help="Also write a workflow for this service.")
@click.option("--force", is_flag=True, help="Replace files that someone else wrote or edited.")
@json_option
def command(
    spec: Path,
    output: Path,
    feedstock: bool,
    recipe_format: str | None,
    platforms: str | None,
    check: bool,
    ci: str | None,
    force: bool,
    as_json: bool,
) -> None:
    """Write a spec's recipes, or its conda-forge feedstock."""
    from isaforge.feedstock.parse.platforms import parse_platforms
    from isaforge.recipes.feedstock.generate import plan_feedstock
    from isaforge.recipes.generate import plan_generation, write_generation
    from isaforge.report import generate as report
    from isaforge.spec.reader import read_spec

    if feedstock and ci:
        raise click.UsageError("a feedstock needs no --ci: conda-smithy writes its workflows")
    if not feedstock and (recipe_format or platforms):
        raise click.UsageError("--format and --platforms go with --feedstock")
    if feedstock:
        only = () if platforms is None else parse_platforms(platforms)
        generation = plan_feedstock(read_spec(spec), output, recipe_format, only, force=force)
    else:
        generation = plan_generation(read_spec(spec), output, ci)
    if not check:
        write_generation(generation, force=force)
    (report.show_json if as_json else report.show)(generation, written=not check)
    if check and not generation.is_current:
        raise click.exceptions.Exit(Exit.FINDING)
