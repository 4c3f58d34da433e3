"""`isaforge audit`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from isaforge.cli.shared import CPU, Exit, example, html_option, json_option

if TYPE_CHECKING:
    from isaforge.isa.cpu import Cpu

_PATH = click.Path(path_type=Path, readable=False)


@click.command(
    "audit",
    epilog=example(
        "isaforge audit",
        "isaforge audit dist/*.whl",
        "isaforge audit ~/miniforge3/envs/work --cpu node17.txt",
        "isaforge audit new.whl --against old.whl",
    ),
)
@click.argument("paths", nargs=-1, type=_PATH, metavar="[PATH]...")
@click.option("--cpu", type=CPU, help="Hold each artifact against this CPU, not against its claim.")
@click.option("--gpu", metavar="CC", help="Check CUDA code against this compute capability.")
@click.option("--python", metavar="X.Y", help="Fail a wheel whose tags do not fit this Python.")
@click.option("--glibc", metavar="X.Y", help="Fail a wheel whose tags do not fit this glibc.")
@click.option(
    "--against",
    type=_PATH,
    metavar="OLD",
    multiple=True,
    help="Fail where more is needed than in this earlier release. May be repeated.",
)
@click.option("-v", "--verbose", is_flag=True, help="Show every artifact, binary and feature.")
@click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Cores to use: all of them."
)
@click.option("--no-cache", is_flag=True, help="Neither read nor write cached verdicts.")
@json_option
@html_option
def command(
    paths: tuple[Path, ...],
    cpu: Cpu | None,
    gpu: str | None,
    python: str | None,
    glibc: str | None,
    against: tuple[Path, ...],
    verbose: bool,
    jobs: int | None,
    no_cache: bool,
    as_json: bool,
    html: Path | None,
) -> None:
    """Say which CPU features artifacts really require.

    A PATH is a wheel, a conda package, a binary, a folder, an environment, or a conda or pixi lock
    file. With none, the active environment is audited. Nothing in it is run or imported.
    """
    from isaforge.artifacts.environments import active_environment
    from isaforge.audit.gpu import parse_capability
    from isaforge.audit.review import Target, review
    from isaforge.report import terminal
    from isaforge.report.audit import show_review
    from isaforge.report.audit_document import audit_document
    from isaforge.report.document import print_json
    from isaforge.report.progress import TerminalProgress

    capability = None if gpu is None else parse_capability(gpu)
    target = Target(cpu=cpu, gpu=capability, python=python, glibc=glibc)
    progress = TerminalProgress()
    result = review(
        paths or [active_environment()],
        target,
        against=against,
        cache=not no_cache,
        jobs=jobs,
        progress=progress,
    )

    if as_json:
        print_json(audit_document(result))
    else:
        show_review(result, verbose=verbose)
    if html:
        from isaforge.report.html.audit import write_audit_page

        write_audit_page(html, result)
    for unreadable in result.unreadable:
        terminal.error(unreadable.as_error())
    if not result.ok:
        raise click.exceptions.Exit(Exit.INCOMPLETE if result.unreadable else Exit.FINDING)
