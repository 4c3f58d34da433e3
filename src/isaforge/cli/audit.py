"""`isaforge audit`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from isaforge.cli.shared import CPU, PATH, Exit, example, html_option, json_option

if TYPE_CHECKING:
    from pathlib import Path

    from isaforge.isa.cpu import Cpu


@click.command(
    "audit",
    epilog=example(
        "isaforge audit",
        "isaforge audit dist/*.whl",
        "isaforge audit ~/miniforge3/envs/work --cpu node17.txt",
        "isaforge audit new.whl --against old.whl",
    ),
)
@click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]...")
@click.option("--cpu", type=CPU, help="Hold each artifact against this CPU, not against its claim.")
@click.option(
    "--run", is_flag=True, help="Also import and start it as that CPU. This runs its code."
)
@click.option("--gpu", metavar="CC", help="Check CUDA code against this compute capability.")
@click.option("--python", metavar="X.Y", help="Fail a wheel whose tags do not fit this Python.")
@click.option("--glibc", metavar="X.Y", help="Fail a wheel whose tags do not fit this glibc.")
@click.option(
    "--against",
    type=PATH,
    metavar="OLD",
    multiple=True,
    help="Fail where more is needed than in this earlier release. May be repeated.",
)
@click.option("-v", "--verbose", is_flag=True, help="Show every artifact, binary and feature.")
@click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Cores to use; by default all."
)
@click.option("--no-cache", is_flag=True, help="Neither read nor write cached verdicts.")
@json_option
@html_option
def command(
    paths: tuple[Path, ...],
    cpu: Cpu | None,
    run: bool,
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

    A PATH is a wheel, a conda package, a binary, a folder, an environment, or a lock file. With
    none, the active environment is audited. Nothing in it is run, unless --run is given.
    """
    from isaforge.artifacts.environments import active_environment
    from isaforge.audit.checks.gpu import parse_capability
    from isaforge.audit.review import Target, review
    from isaforge.conda.locked import open_locks
    from isaforge.isa.host import host_cpu
    from isaforge.report import terminal
    from isaforge.report.audit.document import audit_document
    from isaforge.report.audit.text import show_review
    from isaforge.report.document import print_json
    from isaforge.report.progress import TerminalProgress

    capability = None if gpu is None else parse_capability(gpu)
    target = Target(
        cpu=cpu or (host_cpu() if run else None), gpu=capability, python=python, glibc=glibc
    )
    progress = TerminalProgress()
    result = review(
        paths or [active_environment()],
        target,
        against=against,
        cache=not no_cache,
        jobs=jobs,
        progress=progress,
        locks=open_locks([*paths, *against], python, glibc, progress),
        brief=not (verbose or as_json or html),
    )
    if run:
        from isaforge.confirm.settling import settle

        result = settle(result, progress)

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
