"""Running a build tool, with its output in a log."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from isaforge.base.errors import IsaforgeError
from isaforge.base.files import write_file
from isaforge.base.process import run
from isaforge.base.text import redact
from isaforge.levels.variables import clean_environment

_TAIL = 12
_COMPLAINT = re.compile(
    r"\berror(\[\w+\])?:|(CMake|Module\w+)\s?Error|undefined reference|\*\*\*|command not found",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Log:
    """The log of one step. `failure` says that the step failed, and `remedy` what to do then."""

    path: Path
    failure: str
    remedy: str

    def run(
        self,
        command: Sequence[str | Path],
        cwd: Path,
        env: Mapping[str, str] | None = None,
        given: str = "",
    ) -> None:
        """Run a command with `given` as its input. It and its children end when we do."""
        with self.appending() as output:
            tool = run(
                command,
                given=given.encode(),
                cwd=cwd,
                env=clean_environment() | dict(env or {}),
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        if tool.status:
            raise IsaforgeError(f"{self.failure}\n{self.excerpt()}", self.remedy)

    @contextmanager
    def appending(self) -> Iterator[BinaryIO]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with self.path.open("ab") as output:
                yield output
        finally:
            text = self.path.read_text(errors="replace")
            if (safe := redact(text)) != text:
                write_file(self.path, safe)

    def excerpt(self, *, last: bool = False) -> str:
        """The last lines, or those around the first complaint, which builders bury under theirs."""
        lines = [
            line for line in self.path.read_text(errors="replace").splitlines() if line.strip()
        ]
        first = next((n for n, line in enumerate(lines) if _COMPLAINT.search(line)), len(lines))
        start = max(0, min(len(lines) if last else first - 2, len(lines) - _TAIL))
        shown = [f"    {line[:200]}" for line in lines[start : start + _TAIL]]
        return "\n".join([*shown, f"  The whole log is {self.path}"])
