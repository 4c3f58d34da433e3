"""`isaforge run`"""

from __future__ import annotations

import ctypes
import os
import signal
import sys
from typing import TYPE_CHECKING

import click

from isaforge.cli.shared import CPU, example, json_option
from isaforge.isa.cpu import Cpu

if TYPE_CHECKING:
    from isaforge.diagnose.results import Run
    from isaforge.tracing.launch import Launch


@click.command(
    "run",
    context_settings={"allow_interspersed_args": False},
    epilog=example(
        "isaforge run -- python -c 'import tensorflow'",
        "isaforge run --cpu their-cpuinfo.txt -- pytest",
    ),
)
@click.option("--cpu", type=CPU, help="Run it, and all that it starts, as this CPU.")
@click.option("--emulate", is_flag=True, help="Use QEMU, which is slow but sees generated code.")
@click.option(
    "--keep-going", is_flag=True, help="List every library and feature that would have crashed."
)
@json_option
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND...")
def command(
    cpu: Cpu | None, emulate: bool, keep_going: bool, as_json: bool, words: tuple[str, ...]
) -> None:
    """Run a command, and explain an illegal instruction.

    The command keeps its input, output, signals and exit status. If it, a thread or a child dies of
    an illegal instruction, the package, the instruction and the way out follow on standard error.
    With --cpu it runs at its own speed, and crashes where that CPU would.
    With --json, standard output is the report's, and the command's goes to standard error.
    """
    from isaforge.diagnose.running import run_command
    from isaforge.tracing.launch import in_our_place

    if not cpu and (emulate or keep_going):
        raise click.UsageError(f"{'--emulate' if emulate else '--keep-going'} needs --cpu.")
    if emulate and keep_going:
        raise click.UsageError("QEMU cannot keep going. Leave out --emulate or --keep-going.")
    launch = in_our_place(stdout=sys.stderr if as_json else None)
    run = run_command(words, cpu, launch, emulate=emulate, keep_going=keep_going)
    # What reports takes longer to import than all the rest.
    if as_json or not run.uneventful:
        _report(run, launch, as_json)
    if run.status == -signal.SIGINT:
        # A shell leaves a loop only when its command really dies of the interrupt.
        sys.stdout.flush()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGINT)
    if keep_going and run.crashes and not run.status:
        sys.exit(1)
    # Windows' statuses are unsigned, and Python's exit takes them signed.
    sys.exit(128 - run.status if run.status < 0 else ctypes.c_int32(run.status).value)


def _report(run: Run, launch: Launch, as_json: bool) -> None:
    from isaforge.report.document import print_json
    from isaforge.report.run import run_document, show_run

    if run.untraced:
        from isaforge.diagnose.suspects import with_suspects
        from isaforge.report.progress import TerminalProgress

        run = with_suspects(run, launch, TerminalProgress())
    if as_json:
        print_json(run_document(run))
    else:
        show_run(run)
