"""The commands that the README and the manual show."""

import re
import shlex
from dataclasses import dataclass

import click

from isaforge.cli.root import root
from support.programs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_BLOCK = re.compile(r"^(<!-- slow -->\n)?```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Shown:
    """A command of a `console` block."""

    command: str
    status: int
    slow: bool
    output: str

    def is_printed_in(self, printed):
        """`...` stands for anything, spacing is free, and progress may come first."""
        parts = (re.escape(" ".join(part.split())) for part in self.output.split("..."))
        return re.search(".*".join(parts) + "$", " ".join(printed.split())) is not None


def blocks(page, language):
    """Each block of a language, with continued lines joined, and whether it is marked slow."""
    for slow, own_language, text in _BLOCK.findall(page.read_text(encoding="utf-8")):
        if own_language == language:
            yield text.replace("\\\n", ""), bool(slow)


def shown_commands(page):
    for text, slow in blocks(page, "console"):
        for command, output in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
            status = re.search(r"# exits (\d+)$", command)
            yield Shown(command, int(status[1]) if status else 0, slow, output)


def unknown_words(line):
    """The subcommands and options of a line's isaforge command that do not exist."""
    found = re.search(r"(?:^|\$ |[|;&] +|\$\()isaforge ([^|;&)]*)", line.strip())
    command, unknown = root, []
    for word in shlex.split(found[1], comments=True) if found else []:
        if word == "--":
            break
        if re.match(r"--?[a-z]", word):
            options = {
                name for param in command.params for name in param.opts + param.secondary_opts
            }
            unknown += {word.partition("=")[0]} - options - {"--help"}
        elif isinstance(command, click.Group):
            command = command.get_command(None, word)
            if command is None:
                return [word]
    return unknown
