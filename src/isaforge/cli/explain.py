"""`isaforge explain`"""

import io
import re
import sys
from pathlib import Path
from typing import BinaryIO

import click

from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import Progress
from isaforge.cli.shared import Exit, example, json_option

# A shell's status, a signal as Python gives it, or one of Windows' 32-bit codes.
_EXIT_CODE = re.compile(r"-?(?:\d{1,3}|\d{10})|0x[\da-f]{8}", re.IGNORECASE)


@click.command(
    "explain",
    context_settings={"ignore_unknown_options": True},  # or a negative code would be one
    epilog=example(
        "isaforge explain build.log",
        "python -X faulthandler app.py 2>&1 | isaforge explain",
        "isaforge explain -1073741795",
    ),
)
@click.argument("log", default="-", type=click.Path(allow_dash=True, readable=False))
@json_option
def command(log: str, as_json: bool) -> None:
    """Explain the errors in a log or a pasted bug report.

    LOG is a file of any size, `-` (the default) for standard input, or an exit code. A CPU's flags
    in the same text are used. The exit status is 1 when a cause, or a possible cause, is found.
    """
    from isaforge.diagnose.explaining import explain_log
    from isaforge.report.document import print_json
    from isaforge.report.explain import explanation_document, show_explanation
    from isaforge.report.progress import TerminalProgress

    progress = TerminalProgress()
    if log == "-":
        name = "standard input"
        explanation = explain_log(_standard_input(progress), name)
    elif _EXIT_CODE.fullmatch(log) and not Path(log).exists():
        name = f"exit code {log}"
        explanation = explain_log(io.BytesIO(name.encode()), name)
    elif log.startswith("-") and not Path(log).exists():
        raise click.NoSuchOption(log)
    else:
        name = log
        with _opened(log) as stream:
            explanation = explain_log(stream, name, Path(log).stat().st_size, progress)
    if as_json:
        print_json(explanation_document(explanation))
    else:
        show_explanation(explanation, name)
    sys.exit(Exit.FINDING if explanation.has_finding else Exit.OK)


def _standard_input(progress: Progress) -> BinaryIO:
    if not sys.stdin:
        raise IsaforgeError("standard input is closed", "give the path of a log")
    if not sys.stdin.isatty():
        return sys.stdin.buffer
    progress.note("Paste the text, then press Ctrl-D (on Windows, Ctrl-Z and Enter).")
    # In one read: a terminal's end of file ends only the read that meets it.
    return io.BytesIO(sys.stdin.buffer.read())


def _opened(log: str) -> BinaryIO:
    try:
        return Path(log).open("rb")
    except OSError as error:
        raise IsaforgeError(
            f"cannot read {log}: {error.strerror}",
            "give the path of a log, or pipe in the text itself: echo 'TEXT' | isaforge explain",
        ) from error
