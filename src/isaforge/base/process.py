"""The one way to run a child process: it never reads our input, and never outlives its job."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def output(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def errors(self) -> str:
        return self.stderr.decode(errors="replace")

    @property
    def last_words(self) -> str:
        """The last line that it wrote, which is where most programs say why they failed."""
        return (self.errors.strip() or self.output.strip()).rpartition("\n")[2]


@contextmanager
def started(command: Command, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Start a child, which is waited for after the block, and killed if the block raises.

    The options are `Popen`'s. With `start_new_session`, its own children are killed with it.
    """
    with subprocess.Popen(command, **{"stdin": subprocess.DEVNULL, **options}) as process:
        try:
            yield process
        except BaseException:
            if options.get("start_new_session") and sys.platform != "win32":
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()
            raise


def run(
    command: Command,
    *,
    given: bytes = b"",
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    seconds: float | None = None,
    **options: Any,
) -> Finished:
    """Run a child with `given` as its input. After `seconds`, raises `TimeoutError`."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with started(command, cwd=cwd, env=env, **pipes | options) as process:
        try:
            stdout, stderr = process.communicate(given, seconds)
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"{command[0]} had not finished after {seconds} seconds") from None
    return Finished(process.returncode, stdout or b"", stderr or b"")


def own_module(name: str) -> list[str]:
    """The command that runs one of our modules. -P keeps the user's files off its import path."""
    return [sys.executable, "-P", "-m", name]
