"""`isaforge fit`"""

from __future__ import annotations

from pathlib import Path

import click

from isaforge.cli.shared import FILE, PATH, Exit, complete_cpu, example, json_option


@click.command(
    "fit",
    epilog=example(
        "isaforge fit requirements.txt --cpu nehalem --apply",
        "isaforge fit environment.yml --cpu node1.txt --cpu node2.txt -o old-nodes.yml",
        "isaforge fit pyproject.toml --cpu core2 --check",
        "isaforge fit .venv --apply",
    ),
)
@click.argument("path", type=PATH, required=False, metavar="[FILE_OR_ENV]")
@click.option(
    "--cpu",
    "cpus",
    metavar="CPU",
    multiple=True,
    shell_complete=complete_cpu,
    help="A CPU that it must run on; by default this one. May be repeated.",
)
@click.option("--python", metavar="X.Y", help="The Python of those machines.")
@click.option("--glibc", metavar="X.Y", help="The glibc of those machines.")
@click.option("-o", "--output", type=FILE, help="Write the fitted file here.")
@click.option("--apply", is_flag=True, help="Change the file, or repair the environment.")
@click.option("--check", is_flag=True, help="Exit with status 1 if a change is due.")
@click.option("--run", is_flag=True, help="Confirm the result by importing it as each CPU.")
@click.option(
    "--allow",
    metavar="NAME",
    multiple=True,
    help="Accept this package, whatever its verdict. May be repeated.",
)
@json_option
def command(
    path: Path | None,
    cpus: tuple[str, ...],
    python: str | None,
    glibc: str | None,
    output: Path | None,
    apply: bool,
    check: bool,
    run: bool,
    allow: tuple[str, ...],
    as_json: bool,
) -> None:
    """Find the newest versions with which an environment runs.

    FILE_OR_ENV is a requirements.txt, pyproject.toml, environment.yml or pixi.toml, or an installed
    venv or conda environment; by default the active one. Given a wheel or a conda package, it finds
    the newest release of that. Without -o or --apply, nothing is changed.

    The exit status is 1 if something cannot be made to run, and 2 if something was not audited.
    """
    from isaforge.fit.plans import plan_fit
    from isaforge.fit.target import Machines
    from isaforge.isa.parse import parse_cpus
    from isaforge.report import fit as report
    from isaforge.report.progress import TerminalProgress

    if bool(output) + apply + check > 1:
        raise click.UsageError("give only one of -o, --apply and --check")
    every_cpu = dict.fromkeys(cpu for text in cpus or ["host"] for cpu in parse_cpus(text))
    progress = TerminalProgress()
    plan = plan_fit(path, Machines(tuple(every_cpu), python, glibc), allow=allow, progress=progress)
    result = plan.fit
    if (output and result.kind != "file") or (apply and result.kind == "package"):
        raise click.UsageError(f"{result.subject} is not a list of packages, to be written back")
    if not as_json:
        report.show_plan(result)
    if output or apply:
        for step in result.steps if as_json else ():
            progress.note(step)
        result = plan.carry_out(output)
    if run and result.kind == "environment" and result.due and not apply:
        progress.warn("nothing was imported, since the environment has yet to be repaired")
    elif run:
        from isaforge.fit.confirm import confirmed

        result = confirmed(result, progress)
    (report.show_json if as_json else report.show_outcome)(result)
    if result.fails or (check and result.due):
        raise click.exceptions.Exit(Exit.FINDING)
    raise click.exceptions.Exit(Exit.INCOMPLETE if result.is_incomplete else Exit.OK)
