"""`isaforge resolve`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from isaforge.cli.conda_options import channel_option, override_option, platform_option
from isaforge.cli.shared import CPU, Exit, example, html_option, json_option
from isaforge.isa.cpu import Cpu

if TYPE_CHECKING:
    from isaforge.conda.channels.settings import Priority


@click.command(
    "resolve",
    epilog=example(
        "isaforge resolve tensorflow -c conda-forge",
        "isaforge resolve numpy python=3.12 -c conda-forge --cpu core2 --audit",
    ),
)
@click.argument("specs", metavar="PACKAGE...", nargs=-1, required=True)
@channel_option
@override_option
@click.option(
    "--channel-priority",
    "priority",
    type=click.Choice(["strict", "flexible", "disabled"]),
    help="As in conda.  [default: as configured, or else strict]",
)
@platform_option
@click.option(
    "--cpu",
    "cpus",
    type=CPU,
    multiple=True,
    help="A CPU to solve for. Repeat it for more.  [default: a range of generations]",
)
@click.option("--audit", is_flag=True, help="Download and audit each CPU's whole environment.")
@click.option(
    "--fit",
    is_flag=True,
    help="Add the specs with which it runs on all the CPUs, and print the install command.",
)
@html_option
@json_option
def command(
    specs: tuple[str, ...],
    channels: tuple[str, ...],
    override: bool,
    priority: Priority | None,
    platform: str,
    cpus: tuple[Cpu, ...],
    audit: bool,
    fit: bool,
    html: Path | None,
    as_json: bool,
) -> None:
    """Show what each CPU would install from conda channels.

    Exits 1 where a CPU gets nothing, or gets a package that needs more than the CPU has.
    """
    from isaforge.conda.channels.opening import open_channels
    from isaforge.conda.channels.records import channels_in
    from isaforge.conda.resolve import resolve
    from isaforge.conda.solver import Solver, System
    from isaforge.isa.names import generations
    from isaforge.report.conda import resolve as report
    from isaforge.report.document import print_json
    from isaforge.report.progress import TerminalProgress

    progress = TerminalProgress()
    opened = open_channels([*channels, *channels_in(*specs)], override=override, progress=progress)
    solver = Solver(opened, System(platform), priority)
    cpus, fitted = cpus or tuple(generations()), None
    if fit:
        from isaforge.fit.conda.fitting import fit_request
        from isaforge.fit.conda.source import Request

        fitted = fit_request(Request(specs), solver, cpus, progress=progress)
        specs = (*specs, *(change.spec for change in fitted.changes))
    resolution = resolve(specs, solver, cpus, audit=audit or fit, progress=progress)
    if html:
        from isaforge.report.html.resolve import write_resolve_page

        write_resolve_page(html, resolution)
    if as_json:
        print_json(report.document(resolution))
    else:
        report.show(resolution, fitted)
    raise click.exceptions.Exit(Exit.OK if resolution.ok else Exit.FINDING)
