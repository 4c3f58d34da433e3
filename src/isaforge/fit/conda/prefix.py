"""An installed conda environment: its packages, its history, and the installer that made it."""

from __future__ import annotations

import ast
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import rattler

from isaforge.base.errors import IsaforgeError
from isaforge.base.files import write_file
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
        self.journal = path / "conda-meta" / "isaforge-repair"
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

    def unfinished(self) -> list[str]:
        """If a repair was killed, the names that it was to keep, of which some may be gone."""
        lines = (
            self.journal.read_text(errors="replace").splitlines() if self.journal.exists() else []
        )
        return [line for line in lines if line and not line.startswith("#")]

    @contextmanager
    def asking_for(self, specs: Sequence[str]) -> Iterator[None]:
        """The history gets `specs` in place of those of the installer that runs in the block."""
        before = self._read_history()
        yield
        if (now := self._read_history()).startswith(before):
            entry = _SPECS.sub("", now.removeprefix(before))
            entry += f"# update specs: {list(specs)!r}\n" if specs else ""
            write_file(self._history, (before + entry).encode(errors="surrogateescape"))

    def _read_history(self) -> str:
        path = self._history
        return path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""


def _located(kind: str) -> Path | None:
    named = Path(os.environ.get(_INSTALLERS[kind], ""))
    return named if named.stem == kind and named.is_file() else find_program(kind)
