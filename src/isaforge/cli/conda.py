"""`isaforge conda`"""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from isaforge.cli.shared import EXISTING_FILE, EXISTING_FOLDER, Exit, example, json_option

if TYPE_CHECKING:
    from isaforge.fit.plugin.installation import PluginStatus

conda_option = click.option(
    "--conda",
    "program",
    metavar="PATH",
    type=EXISTING_FILE,
    help="A conda executable.  [default: the active one, or else the one on PATH]",
)


@click.group("conda", epilog=example("isaforge conda enable"))
def command() -> None:
    """Make a plain `conda install` choose builds that run on the CPU."""


@command.command(epilog=example("isaforge conda enable --conda /opt/conda/bin/conda"))
@conda_option
@json_option
def enable(program: Path | None, as_json: bool) -> None:
    """Put the plugin into conda's own environment."""
    from isaforge.fit.plugin.installation import CondaInstallation

    conda = CondaInstallation(program)
    conda.enable()
    _report(conda.status(), as_json)


@command.command(epilog=example("isaforge conda disable"))
@conda_option
@json_option
def disable(program: Path | None, as_json: bool) -> None:
    """Take the plugin out. Environments keep their pins."""
    from isaforge.fit.plugin.installation import CondaInstallation

    conda = CondaInstallation(program)
    conda.disable()
    _report(conda.status(), as_json)


@command.command(epilog=example("isaforge conda status --prefix ~/envs/analysis"))
@conda_option
@click.option(
    "-p",
    "--prefix",
    metavar="ENV",
    type=EXISTING_FOLDER,
    help="The environment whose CPU and pins to show.  [default: the active one]",
)
@json_option
def status(program: Path | None, prefix: Path | None, as_json: bool) -> None:
    """Say whether the plugin is in force, and for which CPU.

    Exits 1 where it is not in force.
    """
    from isaforge.fit.plugin.installation import CondaInstallation

    found = CondaInstallation(program).status(prefix)
    _report(found, as_json)
    raise click.exceptions.Exit(Exit.OK if found.in_force else Exit.FINDING)


@command.command(hidden=True, epilog=example("isaforge conda serve"))
def serve() -> None:
    """Answer one question of the plugin, on standard input and output."""
    from isaforge.fit.plugin import remote, service

    # No worker process, and no `ISAFORGE_CPU=-`, may read or write in the middle of a message.
    incoming, outgoing = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    service.serve(remote.Connection(os.fdopen(incoming), os.fdopen(outgoing, "w")))


def _report(found: PluginStatus, as_json: bool) -> None:
    from isaforge.report.conda import plugin as report
    from isaforge.report.document import print_json

    if as_json:
        print_json(report.document(found))
    else:
        report.show(found)
