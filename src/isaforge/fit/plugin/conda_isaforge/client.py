"""Asking isaforge, which runs as a child process and calls back for what only conda can do.

Each message is a line of JSON. A question is followed by any number of calls and their results,
and then by one answer.
"""

from __future__ import annotations

import functools
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from conda import CondaError
from conda.base.context import context

PROTOCOL = 1
COMMAND_FILE = Path(__file__).with_name("command.json")
"""How to start the isaforge that enabled the plugin. The conda package has no such file."""

_warned = False


class ServiceError(Exception):
    """isaforge is gone, or could not answer."""


class CpuError(CondaError):
    """A transaction would install what does not run."""

    allow_retry = False

    def __init__(self, message: str) -> None:
        super().__init__("%(refusal)s", refusal=message)


def is_active() -> bool:
    turned_off = os.environ.get("ISAFORGE_PLUGIN", "").lower() in ("0", "off", "false", "no")
    # conda-build solves for machines other than this one, and its levels are its own affair.
    building = "conda_build.environ" in sys.modules
    is_named = os.environ.get("ISAFORGE_CPU") or context.plugins.isaforge_cpu
    has_cpu = context.subdir.endswith("-64") and (
        is_named or context.subdir == context._native_subdir()
    )
    return bool(context.plugins.isaforge_enabled and has_cpu and not (turned_off or building))


def ask(question: str, calls: Mapping[str, Callable[..., Any]], **details: Any) -> dict[str, Any]:
    """isaforge's answer. Meanwhile it may have any of `calls` made."""
    settings = {"cpu": context.plugins.isaforge_cpu, "allow": list(context.plugins.isaforge_allow)}
    opening = {"protocol": PROTOCOL, "question": question, "settings": settings, **details}
    try:
        process = subprocess.Popen(
            [*_command(), "conda", "serve"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if context.verbosity == 0 else None,
            encoding="utf-8",
        )
    except OSError as error:
        raise ServiceError(f"cannot start {error.filename}: {error.strerror}") from error
    calls = {**calls, "say": say}
    try:
        message = _exchange(process, opening)
        while "call" in message:
            message = _exchange(process, {"result": calls[message["call"]](**message["arguments"])})
    finally:
        with suppress(OSError):
            process.terminate()
            process.communicate()
    if "error" in message:
        raise ServiceError(message["error"])
    answer: dict[str, Any] = message["answer"]
    return answer


def heed(answer: Mapping[str, Any]) -> None:
    """Show what isaforge has to say, and stop conda if that is a refusal."""
    for line in answer["notes"]:
        say(line)
    if answer["refusal"]:
        raise CpuError(answer["refusal"])


@functools.cache
def say(line: str) -> None:
    """Each line once, and on standard error, which leaves `--json` valid."""
    sys.stdout.flush()
    print(f"isaforge: {line}", file=sys.stderr)  # noqa: T201


def warn_of_failure(error: Exception) -> None:
    global _warned
    if not _warned:
        is_known = isinstance(error, (ServiceError, CondaError))
        cause = str(error).strip() if is_known else f"this conda is not as expected ({error!r})"
        say(f"warning: going on without choosing builds for the CPU: {cause}")
    _warned = True


def _command() -> list[str]:
    if context.plugins.isaforge_command:
        return [str(Path(context.plugins.isaforge_command).expanduser())]
    if COMMAND_FILE.exists():
        return list(json.loads(COMMAND_FILE.read_bytes()))
    if found := shutil.which("isaforge"):
        return [found]
    raise ServiceError("isaforge is not on PATH, and plugins.isaforge_command is not set")


def _exchange(process: subprocess.Popen[str], message: Mapping[str, Any]) -> dict[str, Any]:
    assert process.stdin and process.stdout
    try:
        process.stdin.write(json.dumps(message) + "\n")
        process.stdin.flush()
        return dict(json.loads(process.stdout.readline()))
    except (OSError, ValueError, TypeError):
        raise ServiceError("isaforge gave no answer; `conda -v` shows why") from None
