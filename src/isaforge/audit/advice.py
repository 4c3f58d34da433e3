"""The `isaforge fit` commands that reports offer as the next step. Each works as printed."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence

from isaforge.isa.cpu import Cpu
from isaforge.isa.features import ordered
from isaforge.isa.host import host_cpu, host_is_x86_64
from isaforge.isa.parse import parse_cpu


def fit_command(
    subject: str | os.PathLike[str] | None, cpus: Sequence[Cpu], *, apply: bool = False
) -> str:
    """The command that fits an environment or a file. None stands for the active environment."""
    words = ["isaforge", "fit", *([] if subject is None else [os.fspath(subject)])]
    return command_line([*words, *cpu_options(cpus), *(["--apply"] if apply else [])])


def cpu_options(cpus: Sequence[Cpu]) -> list[str]:
    """The `--cpu` options that name these CPUs. This machine alone needs none."""
    if len(cpus) == 1 and host_is_x86_64() and cpus[0] == host_cpu():
        return []
    return [word for cpu in cpus for word in ("--cpu", _spelled(cpu))]


def command_line(words: Iterable[str]) -> str:
    """A command, quoted for this system's shell."""
    if sys.platform == "win32":
        return " ".join(map(_quoted_for_windows, words))
    return shlex.join(words)


def _quoted_for_windows(word: str) -> str:
    quoted = subprocess.list2cmdline([word])
    return f'"{word}"' if quoted == word and set(word) & set("<>|&^;") else quoted


def _spelled(cpu: Cpu) -> str:
    """A CPU that came from a report has no name that `--cpu` knows, so its features are listed."""
    base = parse_cpu(cpu.archspec)
    added = cpu.archspec + "".join(f"+{each}" for each in ordered(cpu.features - base.features))
    excess = parse_cpu(added).features - cpu.features
    return added + "".join(f"-{each}" for each in ordered(excess))
