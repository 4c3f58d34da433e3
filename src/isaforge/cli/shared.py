"""What the commands have in common: exit codes, lazy loading, options and argument types."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from isaforge.isa.cpu import Cpu
from isaforge.isa.features import LEVELS as ALL_LEVELS, parse_level


class Exit(IntEnum):
    OK = 0
    FINDING = 1
    INCOMPLETE = 2
    INTERRUPTED = 130


class LazyGroup(click.Group):
    """A group whose command `to-conda` is `command` in the module PREFIX + `to_conda`."""

    def __init__(self, *args: Any, prefix: str, names: Sequence[str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._prefix = prefix
        self._names = names

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._names:
            return None
        module = importlib.import_module(self._prefix + cmd_name.replace("-", "_"))
        command: click.Command = module.command
        return command


def example(*lines: str) -> str:
    """The epilog that ends a command's help with command lines to copy."""
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)


def complete_cpu(ctx: object, param: object, incomplete: str) -> list[CompletionItem]:
    """The names of CPUs that begin so, or else files."""
    from isaforge.isa.models import MODELS
    from isaforge.isa.names import archspec_names

    names = ["host", *(f"v{level}" for level in ALL_LEVELS), *archspec_names(), *MODELS]
    matches = [CompletionItem(name) for name in names if name.startswith(incomplete)]
    return matches or [CompletionItem(incomplete, type="file")]


class _CpuType(click.ParamType[Cpu]):
    name = "cpu"

    def convert(self, value: str | Cpu, param: object, ctx: object) -> Cpu:
        from isaforge.isa.parse import parse_cpu

        return value if isinstance(value, Cpu) else parse_cpu(value)

    def shell_complete(self, ctx: object, param: object, incomplete: str) -> list[CompletionItem]:
        return complete_cpu(ctx, param, incomplete)


def levels(words: str) -> tuple[int, ...]:
    return tuple(sorted({parse_level(word) for word in words.split(",")}))


CPU = _CpuType()
LEVEL, LEVELS = click.types.FuncParamType(parse_level), click.types.FuncParamType(levels)
LEVEL.name = "level"
PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
html_option = click.option(
    "--html", type=FILE, help="Also write the result as one self-contained web page."
)
