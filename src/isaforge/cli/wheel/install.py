"""`isaforge wheel install`"""

import click

from isaforge.cli.shared import CPU, Exit, example, json_option
from isaforge.isa.cpu import Cpu


@click.command(
    "install",
    epilog=example(
        "isaforge wheel install mandelbrot --from out/demo/wheels",
        "isaforge wheel install 'tensorflow<2.9' --from community --cpu nehalem --dry-run",
        "isaforge wheel install hnswlib --from https://example.org/simple -- --no-deps",
    ),
)
@click.argument("name")
@click.argument("pip_options", nargs=-1, metavar="[-- PIP_OPTION...]")
@click.option(
    "--from", "source", required=True, metavar="FOLDER_OR_INDEX", help="Where the wheels are."
)
@click.option("--cpu", type=CPU, default="host", help="Choose for this CPU, not for the host.")
@click.option(
    "--python", help="The Python or environment to install in; by default the active one."
)
@click.option("--dry-run", is_flag=True, help="Only report the choice.")
@json_option
def command(
    name: str,
    pip_options: tuple[str, ...],
    source: str,
    cpu: Cpu,
    python: str | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Install the best wheel for a CPU, and say why not the others.

    Labelled wheels are taken in PEP 825's order, and unlabelled ones by what their code requires.
    The chosen wheel and its dependencies are audited before pip gets them. NAME may carry extras
    and a version. The exit status is 1 if no wheel suits, and 2 if something was not audited.
    """
    from isaforge.fit.venv.one_wheel import plan_installation
    from isaforge.report.document import print_json
    from isaforge.report.progress import TerminalProgress
    from isaforge.report.wheels.choice import choice_document, show_choice
    from isaforge.wheels.install import install_wheel
    from isaforge.wheels.interpreter import find_interpreter

    if pip_options and not pip_options[0].startswith("-"):
        raise click.UsageError("give one NAME at a time; pip's options follow a `--`")
    progress = TerminalProgress()
    plan = plan_installation(name, source, cpu, find_interpreter(python), pip_options, progress)
    choice = plan.choice
    installing = bool(choice.chosen) and not dry_run and "--dry-run" not in pip_options
    if installing:
        install_wheel(choice, pip_options, progress, pins=plan.pins)
    if as_json:
        print_json(choice_document(plan, installed=installing))
    else:
        show_choice(plan, installed=installing)
    if plan.unaudited or any(each.unreadable for each in choice.passed_over):
        raise click.exceptions.Exit(Exit.INCOMPLETE)
    raise click.exceptions.Exit(Exit.OK if choice.chosen else Exit.FINDING)
