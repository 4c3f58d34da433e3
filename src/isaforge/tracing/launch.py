"""Starting a command as a shell would."""

from __future__ import annotations

import errno
import os
import re
import shlex
import shutil
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from isaforge.base.errors import IsaforgeError
from isaforge.base.process import started

_Stream = IO[Any] | int | None


class CannotStartError(IsaforgeError):
    """The command names no program that can be run."""


@dataclass(frozen=True)
class Launch:
    """Where and how a command runs. The fields are `subprocess.Popen`'s, but there is no PIPE."""

    cwd: Path | None = None
    env: Mapping[str, str] | None = None
    stdin: _Stream = None
    stdout: _Stream = None
    stderr: _Stream = None
    foreground: bool = False
    """The command takes this process's place: it gets its signals and all of its open files."""
    seconds: float | None = None
    """After this long the command is killed, with all that it started. Only on Linux."""


INHERITED = Launch()


def in_our_place(stdout: _Stream = None) -> Launch:
    """A launch that the command cannot tell from one by our own parent."""
    # Python adds LC_CTYPE to its environment where the locale is C. Linux keeps the original.
    env = dict(os.environ)
    with suppress(OSError):
        if b"\0LC_CTYPE=" not in b"\0" + Path("/proc/self/environ").read_bytes():
            env.pop("LC_CTYPE", None)
    return Launch(env=env, stdout=stdout, foreground=True)


@contextmanager
def launched(
    command: Sequence[str], launch: Launch, before_exec: Callable[[], None] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a command, which is waited for after the block, and killed if the block raises."""
    streams = {"stdin": launch.stdin, "stdout": launch.stdout, "stderr": launch.stderr}
    options = {"cwd": launch.cwd, "env": launch.env, "close_fds": not launch.foreground}
    with ExitStack() as stack:
        try:
            process = stack.enter_context(
                started(command, preexec_fn=before_exec, **streams, **options)
            )
        except OSError as error:
            if error.filename != command[0]:
                raise
            raise _cannot_start(command[0], launch, error) from error
        yield process


@contextmanager
def time_limit(launch: Launch, end: Callable[[], None]) -> Iterator[threading.Event]:
    """Call `end` if the block outlasts the launch's time. The event says whether it has."""
    is_over = threading.Event()

    def expire() -> None:
        is_over.set()
        end()

    timer = threading.Timer(launch.seconds or 0, expire)
    if launch.seconds is not None:
        timer.start()
    try:
        yield is_over
    finally:
        timer.cancel()


def runnable(command: Sequence[str], launch: Launch) -> list[str]:
    """The command, with a shell before it if it is a script that has no `#!` line."""
    path = locate(command[0], launch)
    if os.name == "posix" and Path(path).is_file() and os.access(path, os.R_OK | os.X_OK):
        head = _head(path)
        if b"\0" not in head and not head.startswith(b"#!"):
            return ["/bin/sh", path, *command[1:]]
    return list(command)


def locate(name: str, launch: Launch) -> str:
    """The file that a command's first word names."""
    if os.sep in name:
        path = Path(launch.cwd or "", name).absolute()
        found = str(path) if path.exists() else None
    else:
        found = shutil.which(name, path=os.pathsep.join(os.get_exec_path(launch.env)))
    if not found:
        raise CannotStartError(f"{shlex.quote(name)}: no such command", _likely_slip(name, launch))
    return found


def _likely_slip(name: str, launch: Launch) -> str:
    if re.match(r"\w+=", name):
        return "to set a variable, begin the command with `env`"
    if " " in name:
        return "give the command and its arguments as separate words, or use sh -c '...'"
    if Path(launch.cwd or "", name).is_file():
        return f"for the file of that name, write {shlex.quote(f'./{name}')}"
    return "check its spelling, and activate its environment"


def interpreter_of(script: str) -> list[str]:
    """The words of a file's `#!` line, split as the kernel splits them; none for a program."""
    line = _head(script).partition(b"\n")[0]
    words = line[2:].strip(b" \t").split(maxsplit=1) if line.startswith(b"#!") else []
    return [os.fsdecode(word) for word in words]


def _head(path: str) -> bytes:
    with Path(path).open("rb") as stream:
        return stream.read(256)


def _cannot_start(name: str, launch: Launch, error: OSError) -> CannotStartError:
    path = locate(name, launch)
    if Path(path).is_dir():
        return CannotStartError(f"cannot run {path}: it is a folder", "name a program")
    if error.errno != errno.ENOENT:
        remedy = "check that it is a program for this machine, and that you may run it"
        return CannotStartError(f"cannot run {path}: {error.strerror}", remedy)
    if b"\r\n" in _head(path) and interpreter_of(path):
        return CannotStartError(f"cannot run {path}: it has Windows line ends", "save it with LF")
    interpreter = " ".join(["interpreter", *interpreter_of(path)[:1]])
    return CannotStartError(
        f"cannot run {path}: its {interpreter} does not exist",
        "reinstall it: its environment may have been moved",
    )
