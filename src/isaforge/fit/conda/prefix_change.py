"""Having an environment's own installer put in the very builds that were audited."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from isaforge.audit.advice import command_line
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import write_file
from isaforge.base.process import started
from isaforge.base.progress import Progress
from isaforge.base.scratch import scratch_folder
from isaforge.base.text import redact
from isaforge.conda.channels.records import Record
from isaforge.fit.conda.prefix import Prefix

_JOURNAL_HEADING = "# isaforge repair, version 1: the names that the environment is to keep"


@dataclass(frozen=True)
class PrefixChange:
    prefix: Prefix
    install: Sequence[Record]
    remove: Sequence[str]
    files: Mapping[Path, str]
    wanted: Sequence[str]
    """The names of the packages that are there for their own sake."""
    channels: Sequence[str]
    archspec: str

    @property
    def steps(self) -> tuple[str, ...]:
        commands = filter(None, [self._installing(), self._removing(self.remove)])
        return (*(f"write {path}" for path in self.files), *map(command_line, commands))

    def apply(self, progress: Progress) -> None:
        journal = {self.prefix.journal: "\n".join([_JOURNAL_HEADING, *self.wanted, ""])}
        with progress.task(f"Changing {self.prefix.path}"):
            with _written_unless_failed({**journal, **self.files}):
                self._run(self._installing(), self._requests_to_renew())
            # An installer drops by itself those that stand in its way.
            present = {each.name for each in self.prefix.packages()}
            self._run(self._removing([name for name in self.remove if name in present]), [])
        self.prefix.journal.unlink()

    def _installing(self) -> list[str]:
        sources = [word for channel in self.channels for word in ("-c", channel)]
        specs = [f"{each.name}={each.version}={each.build}" for each in self.install]
        return self._command("install", "--no-channel-priority", *sources, *specs) if specs else []

    def _removing(self, names: Sequence[str]) -> list[str]:
        return self._command("remove", "--force", *names) if names else []

    def _command(self, verb: str, *words: str) -> list[str]:
        place = ["--yes", "--prefix", str(self.prefix.path.absolute())]
        return [str(self.prefix.installer()), verb, *place, *words]

    def _requests_to_renew(self) -> list[str]:
        """Those whose last spec would contradict the pins in every later solve, and the new."""
        earlier = self.prefix.requests()

        def is_outdated(build: Record) -> bool:
            if build.name not in earlier:
                return build.name in self.wanted
            with suppress(IsaforgeError):
                return not build.matches(earlier[build.name].rpartition("::")[2])
            return True

        return [build.name for build in self.install if is_outdated(build)]

    def _run(self, command: Sequence[str], asked: Sequence[str]) -> None:
        if command:
            variables = {"CONDA_OVERRIDE_ARCHSPEC": self.archspec, "ISAFORGE_PLUGIN": "off"}
            with self.prefix.asking_for(asked):
                _run_to_its_end(command, {**os.environ, **variables})


def _run_to_its_end(command: Sequence[str], variables: Mapping[str, str]) -> None:
    """An installer must finish or roll back. So it is never killed, and has no pipe to break."""
    with scratch_folder() as folder, (folder / "log").open("w+", errors="replace") as log:
        output = {"stdout": log, "stderr": subprocess.STDOUT}
        with started(command, env=variables, start_new_session=True, **output) as process:
            try:
                process.wait()
            except KeyboardInterrupt:
                if os.name != "nt":  # where the console has told it already
                    process.send_signal(signal.SIGINT)
                process.wait()
                raise
        if process.returncode:
            log.seek(0)
            said = "\n".join(log.read().strip().splitlines()[-20:])
            raise IsaforgeError(f"{Path(command[0]).name} failed:\n{redact(said)}")


@contextmanager
def _written_unless_failed(files: Mapping[Path, str]) -> Iterator[None]:
    before = {path: path.read_bytes() if path.exists() else None for path in files}
    try:
        for path, text in files.items():
            write_file(path, text.encode(errors="surrogateescape"))
        yield
    except BaseException:
        for path, content in before.items():
            if content is None:
                path.unlink(missing_ok=True)
            else:
                write_file(path, content)
        raise
