"""An installed conda environment: its packages, its history, and the installer that made it."""

from __future__ import annotations

import ast
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import rattler

from isaforge.base.errors import IsaforgeError
from isaforge.base.files import write_file
from isaforge.base.process import Finished, started
from isaforge.base.programs import find_program
from isaforge.base.text import redact
from isaforge.conda.channels.records import Record, from_rattler, name_in

_INSTALLERS = {"conda": "CONDA_EXE", "mamba": "MAMBA_EXE", "micromamba": "MAMBA_EXE"}
_SPECS = re.compile(r"^# (update|neutered|remove) specs: (\[.*\])\r?\n?", re.MULTILINE)
_COMMAND = re.compile(
    r"^# cmd: (\S*?(micromamba|mamba|conda)(?:\.exe)?)(?![\w.-]|[/\\](?!__main__))", re.MULTILINE
)


class Prefix:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._history = path / "conda-meta" / "history"

    def packages(self) -> dict[Record, rattler.RepoDataRecord]:
        found: dict[Record, rattler.RepoDataRecord] = {}
        for path in sorted(self.path.glob("conda-meta/*.json")):
            try:
                native = rattler.PrefixRecord.from_path(path)
            except Exception as error:  # rattler's errors have no common class
                raise IsaforgeError(f"{path} is damaged: {error}", "reinstall it") from None
            channel = redact(native.url.rsplit("/", 2)[0])
            found[from_rattler(native, native.url, channel)] = native
        return found

    def record_of(self, build: Record) -> Path:
        return self.path / "conda-meta" / f"{build.name}-{build.version}-{build.build}.json"

    def requests(self) -> dict[str, str]:
        """By name, the spec with which the user last asked for each package."""
        requests: dict[str, str] = {}
        for action, listed in _SPECS.findall(self._read_history()):
            with suppress(ValueError, SyntaxError):
                for spec in map(str, ast.literal_eval(listed)):
                    requests[name_in(spec)] = spec
                    if action == "remove":
                        del requests[name_in(spec)]
        return requests

    def installer(self) -> Path:
        """The kind of program that last changed it, or else any that can."""
        typed, kind = [("", "conda"), *_COMMAND.findall(self._read_history())][-1]
        for program in (_located(kind), shutil.which(typed), *map(_located, _INSTALLERS)):
            if program:
                return Path(program)
        remedy = "put conda, mamba or micromamba on PATH"
        raise IsaforgeError(f"there is no installer with which to change {self.path}", remedy)

    def change(
        self, command: Sequence[str], variables: Mapping[str, str], asked: list[str]
    ) -> None:
        """Run an installer, and put `asked` in the history in place of the command's specs."""
        before = self._read_history()
        finished = _run_to_its_end(command, {**os.environ, **variables})
        if finished.status:
            said = redact((finished.errors.strip() or finished.output.strip())[-2000:])
            raise IsaforgeError(f"{Path(command[0]).name} failed:\n{said}")
        if (now := self._read_history()).startswith(before):
            entry = _SPECS.sub("", now.removeprefix(before))
            entry += f"# update specs: {asked!r}\n" if asked else ""
            write_file(self._history, (before + entry).encode(errors="surrogateescape"))

    def _read_history(self) -> str:
        path = self._history
        return path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""


def _located(kind: str) -> Path | None:
    named = Path(os.environ.get(_INSTALLERS[kind], ""))
    return named if named.stem == kind and named.is_file() else find_program(kind)


def _run_to_its_end(command: Sequence[str], variables: Mapping[str, str]) -> Finished:
    """An interrupted installer rolls its transaction back, and so must not be killed."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started(command, env=variables, start_new_session=True, **pipes) as process:
        try:
            output = process.communicate()
        except KeyboardInterrupt:
            if os.name != "nt":  # where the console has told it already
                process.send_signal(signal.SIGINT)
            process.communicate()
            raise
    return Finished(process.returncode, *output)
