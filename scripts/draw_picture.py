"""Draw the README's picture from the real output of the commands that it shows."""

import io
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

PICTURE = Path(__file__).parents[1] / "docs" / "tensorflow.svg"
CPUS = "--cpu core2 --cpu nehalem --cpu haswell"
# Each command, and whether its output is shown.
COMMANDS = {
    f"resolve tensorflow -c conda-forge {CPUS}": True,
    "selector tensorflow -c conda-forge -o channel": False,
    f"resolve tensorflow -c ./channel -c conda-forge {CPUS} --audit": True,
}


def output_of(command, folder):
    return subprocess.run(
        [sys.executable, "-m", "isaforge", *shlex.split(command)],
        cwd=folder,
        env={**os.environ, "FORCE_COLOR": "1"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout


def main():
    screen = Console(record=True, width=110, file=io.StringIO())
    with tempfile.TemporaryDirectory() as folder:
        for command, shown in COMMANDS.items():
            output = output_of(command, folder)
            screen.print(Text.assemble(("$ ", "dim"), (f"isaforge {command}", "bold cyan")))
            screen.print(Text.from_ansi(output) if shown else Text("...\n", "dim"))
    svg = screen.export_svg(title="", theme=MONOKAI, unique_id="picture")
    # The picture loads no web font.
    PICTURE.write_text(re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL))


if __name__ == "__main__":
    main()
