"""The `isaforge` command, and the one place where errors become messages and exit codes."""

from __future__ import annotations

import errno
import io
import sys
from typing import Any

import click

from isaforge import __version__
from isaforge.base.errors import IsaforgeError
from isaforge.cli.shared import Exit, LazyGroup, example

_COMMANDS = (
    "cpu",
    "audit",
    "fit",
    "run",
    "explain",
    "init",
    "bump",
    "generate",
    "build",
    "resolve",
    "selector",
    "conda",
    "feedstock",
    "wheel",
    "channel",
)
_OS_REMEDIES = {
    errno.ENOSPC: "free some disk space and run the command again",
    errno.EDQUOT: "free some disk space and run the command again",
}


class _Root(LazyGroup):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except IsaforgeError as failure:
            _show(failure)
        except BrokenPipeError:
            raise
        except OSError as failure:
            cause = failure.strerror or str(failure)
            message = f"{failure.filename}: {cause}" if failure.filename else cause
            remedy = _OS_REMEDIES.get(failure.errno or 0, "check the path and its permissions")
            _show(IsaforgeError(message, remedy))
        except KeyboardInterrupt:
            _show(IsaforgeError("interrupted"))
            ctx.exit(Exit.INTERRUPTED)
        raise click.exceptions.Exit(Exit.INCOMPLETE)


def _show(failure: IsaforgeError) -> None:
    from isaforge.report import terminal

    terminal.error(failure)


@click.group(
    "isaforge",
    cls=_Root,
    prefix="isaforge.cli.",
    names=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=example("isaforge cpu", "isaforge audit dist/*.whl --cpu nehalem"),
)
@click.version_option(__version__, message="isaforge %(version)s")
def root() -> None:
    """Build for each x86-64 level, let installers pick by CPU, and audit what a build requires.

    Exit status: 0 all is well; 1 a finding; 2 the job could not be done in full.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        root(prog_name="isaforge")
    except Exception:
        # Python's own status for a crash is 1, which scripts would read as a finding.
        sys.excepthook(*sys.exc_info())
        _show(IsaforgeError("this is a bug in isaforge", "report it with the traceback above"))
        sys.exit(Exit.INCOMPLETE)
