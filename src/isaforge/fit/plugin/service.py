"""The answers to the plugin's questions: how to steer a solve, and whether packages run."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from isaforge.audit.advice import fit_command
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import SILENT
from isaforge.base.text import counted, printable, redact
from isaforge.conda.channels.records import Record
from isaforge.fit.conda.backend import CondaBackend
from isaforge.fit.conda.memory import Memory
from isaforge.fit.conda.source import Request
from isaforge.fit.conda.verdicts import Judge, overclaim
from isaforge.fit.plugin import sentences
from isaforge.fit.plugin.cpus import CpuNameError, cpus_in_force
from isaforge.fit.plugin.remote import Connection, RemoteConda
from isaforge.fit.search.backend import ConflictError
from isaforge.fit.search.engine import search
from isaforge.fit.search.releases import Releases
from isaforge.fit.search.results import Amendment, Cause, Outlook, Unfit
from isaforge.isa.features import LEVELS
from isaforge.isa.names import level_cpu

PROTOCOL = 1


@dataclass(frozen=True)
class Answer:
    notes: Sequence[str] = ()
    refusal: str | None = None
    attempt: int | None = None
    """The solve whose outcome conda is to adopt."""
    files: Mapping[str, str] | None = None
    """The texts for `conda-meta`, to be written once the packages are linked."""
    runs: bool = True


def serve(connection: Connection) -> None:
    """Answer one question."""
    question = connection.receive()
    try:
        if question["protocol"] != PROTOCOL:
            remedy = "run `isaforge conda enable` again, or update conda-isaforge"
            raise IsaforgeError("the plugin is of another release than isaforge", remedy)
        session = _Session(question, RemoteConda(connection))
        answers = {"steer": session.steer, "check": session.check, "examine": session.examine}
        answer = answers[question["question"]]()
    except CpuNameError as error:
        answer = Answer(refusal=_told(error), runs=False)
    except IsaforgeError as error:
        connection.send(error=_shown(_told(error)))
        return
    notes, refusal = list(map(_shown, answer.notes)), answer.refusal and _shown(answer.refusal)
    connection.send(answer=asdict(replace(answer, notes=notes, refusal=refusal)))


class _Session:
    def __init__(self, question: Mapping[str, Any], conda: RemoteConda) -> None:
        self._question = question
        self._conda = conda
        self._installed = conda.records(question["installed"])
        self._memory = Memory(Path(question.get("cloned") or question["prefix"]))
        settings = question["settings"]
        self._record, self._origin = cpus_in_force(self._memory.record, settings["cpu"])
        self._cpus = self._record.cpus
        typed = re.findall(r"[^\s,]+", os.environ.get("ISAFORGE_ALLOW", ""))
        self._allow = {name.lower() for name in (*typed, *settings["allow"])}

    def steer(self) -> Answer:
        question, conda = self._question, self._conda
        settled = [each for each in self._installed if each.name not in question["moving"]]
        backend = self._backend(Request(question["specs"], question["pins"], set(settled)))
        try:
            plain = backend.solve(())
        except ConflictError:
            return self._explain_conflict(conda.plain_attempt)
        if question["removing"]:
            return Answer(attempt=conda.attempts[tuple(plain)])
        fitted = search(backend, allow=self._allowed_in(plain))
        if unfit := [each for each in fitted.unfit if each.cause.package not in self._installed]:
            return Answer(refusal=sentences.refusal(unfit, self._cpus, self._origin))
        outlooks = {each: fitted.outlooks[each.name] for each in fitted.packages}
        notes = [sentences.steered(change, self._cpus) for change in backend.steering(fitted)]
        answer = self._approved(outlooks, backend.lasting(fitted))
        return replace(
            answer, notes=[*notes, *answer.notes], attempt=conda.attempts[fitted.packages]
        )

    def check(self) -> Answer:
        """For a transaction that no solve of ours has made."""
        linked = self._conda.records(self._question["linked"])
        gone = {*self._question["unlinked"], *(each.name for each in linked)}
        environment = [*linked, *(each for each in self._installed if each.name not in gone)]
        backend = self._backend(Request([]))
        outlooks, allowed = backend.judge(environment), self._allowed_in(environment)
        unfit = [
            Unfit(Cause(each, outlooks[each]), (), (), _newest_running(backend, each, environment))
            for each in linked
            if outlooks[each].runs == "no" and each.name not in allowed
        ]
        if unfit:
            return Answer(refusal=sentences.refusal(unfit, self._cpus, self._origin))
        return self._approved(outlooks, ())

    def examine(self) -> Answer:
        """The report of `conda doctor`."""
        outlooks = self._backend(Request([])).judge(self._installed)
        lines = [sentences.will_not_run(cause, self._cpus) for cause in _failing(outlooks)]
        doubts = list(sentences.doubts(outlooks))
        if lines:
            command = fit_command(self._question["prefix"], self._cpus, apply=True)
            return Answer([*lines, *doubts, f"Next: {command}"], runs=False)
        sure = counted(len(outlooks) - len(doubts), "package")
        return Answer([f"{sure} will run on {sentences.machines(self._cpus)}.", *doubts])

    def _approved(self, outlooks: Mapping[Record, Outlook], changes: Sequence[Amendment]) -> Answer:
        failing, names = _failing(outlooks), self._allowed_in(list(outlooks))
        allowed = [str(cause.package) for cause in failing if cause.package.name in names]
        told = (cause for cause in failing if str(cause.package) not in self._record.allowed)
        new = {build: outlooks[build] for build in outlooks if build not in self._installed}
        record = replace(self._record, allowed=tuple(allowed))
        return Answer(
            [
                *(f"warning: {sentences.will_not_run(each, self._cpus)}" for each in told),
                *sentences.doubts(new),
            ],
            files=self._memory.files(record, list(outlooks), changes),
        )

    def _explain_conflict(self, attempt: int) -> Answer:
        """A refusal if the request would be solved for a newer CPU, and otherwise conda's error."""
        if any(cpu.level < LEVELS[-1] for cpu in self._cpus):
            with suppress(ConflictError):
                elsewhere = self._conda.solve(level_cpu(LEVELS[-1]), (), ())
                needs = ((each, overclaim(each, self._cpus)) for each in elsewhere)
                if causes := [Cause(each, Outlook("no", need)) for each, need in needs if need]:
                    return Answer(refusal=sentences.gated_out(causes, self._cpus, self._origin))
        return Answer(attempt=attempt)

    def _allowed_in(self, environment: Sequence[Record]) -> set[str]:
        """A build that was let in once may stay. The next build of that package is judged anew."""
        return self._allow | {
            each.name for each in environment if str(each) in self._record.allowed
        }

    def _backend(self, request: Request) -> CondaBackend:
        return CondaBackend(
            self._conda, request, self._cpus, Judge(self._conda, self._cpus, SILENT)
        )


def _failing(outlooks: Mapping[Record, Outlook]) -> list[Cause]:
    return [Cause(build, outlook) for build, outlook in outlooks.items() if outlook.runs == "no"]


def _newest_running(
    backend: CondaBackend, offender: Record, environment: Sequence[Record]
) -> Record | None:
    releases = Releases(backend, offender)
    releases.condemn(offender)
    return releases.newer(offender, environment) or releases.older(offender, environment, None)


def _told(error: IsaforgeError) -> str:
    return f"{error.message}; {error.remedy}" if error.remedy else error.message


def _shown(text: str) -> str:
    return printable(redact(text))
