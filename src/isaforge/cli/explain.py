"""`isaforge explain`"""

import sys
from contextlib import nullcontext
from pathlib import Path

import click

from isaforge.cli.shared import Exit, example, json_option


@click.command(
    "explain",
    epilog=example("isaforge explain build.log", "python train.py 2>&1 | isaforge explain"),
)
@click.argument("log", default="-", type=click.Path(allow_dash=True, readable=False))
@json_option
def command(log: str, as_json: bool) -> None:
    """Explain the errors in a log or a pasted bug report.

    LOG is a file of any size, or `-` (the default) for standard input. A CPU's flags in the same
    text are used. The exit status is 1 when a cause, or a possible cause, is found.
    """
    from isaforge.diagnose.explaining import explain_log
    from isaforge.report.document import print_json
    from isaforge.report.explain import explanation_document, show_explanation
    from isaforge.report.progress import TerminalProgress

    progress = TerminalProgress()
    piped = log == "-"
    name, size = ("standard input", 0) if piped else (log, Path(log).stat().st_size)
    if piped and sys.stdin.isatty():
        progress.note("Paste the text, then press Ctrl-D (on Windows, Ctrl-Z and Enter).")
    with nullcontext(sys.stdin.buffer) if piped else Path(log).open("rb") as stream:
        explanation = explain_log(stream, name, size, progress)
    if as_json:
        print_json(explanation_document(explanation))
    else:
        show_explanation(explanation, name)
    sys.exit(Exit.FINDING if explanation.has_finding else Exit.OK)
