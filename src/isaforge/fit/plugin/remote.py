"""The conda that has asked us a question, and that solves and downloads while we answer it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import msgspec

from isaforge.base.text import counted, printable
from isaforge.conda.channels.records import Record, name_in
from isaforge.fit.search.backend import ConflictError
from isaforge.isa.cpu import Cpu

_WORTH_A_WORD = 30 << 20
"""Bytes. The audit of more than this is a wait that the user should hear of."""


class Connection:
    """Lines of JSON, as `conda_isaforge.client` describes them."""

    def __init__(self, incoming: TextIO, outgoing: TextIO) -> None:
        self._incoming = incoming
        self._outgoing = outgoing

    def receive(self) -> dict[str, Any]:
        return dict(json.loads(self._incoming.readline()))

    def send(self, **message: object) -> None:
        self._outgoing.write(json.dumps(message) + "\n")
        self._outgoing.flush()

    def call(self, name: str, **arguments: object) -> Any:
        self.send(call=name, arguments=arguments)
        return self.receive()["result"]


class RemoteConda:
    """A record's `url` is the key that conda knows it by. Addresses and tokens stay with conda."""

    def __init__(self, connection: Connection) -> None:
        self.attempts: dict[tuple[Record, ...], int] = {}
        """The number by which conda knows each solution."""
        self.plain_attempt = 0
        """That of the last solve with nothing of ours added to the request."""
        self._connection = connection
        self._records: dict[str, Record] = {}
        self._fetched: set[Record] = set()

    def records(self, described: Iterable[Mapping[str, Any]]) -> tuple[Record, ...]:
        """One object for each build, whether an index or the environment describes it."""
        found = (msgspec.convert(fields, Record) for fields in described)
        known = (self._records.setdefault(record.url, record) for record in found)
        return tuple(sorted(known, key=lambda record: record.name))

    def solve(self, cpu: Cpu, constraints: Sequence[str], added: Sequence[str]) -> Sequence[Record]:
        outcome = self._connection.call(
            "solve", archspec=cpu.archspec, constraints=constraints, added=added
        )
        if not (constraints or added):
            self.plain_attempt = outcome["attempt"]
        if "failure" in outcome:
            raise ConflictError(outcome["failure"])
        environment = self.records(outcome["records"])
        # A solver may set a pin aside, as it does for a frozen package or with --no-deps.
        by_name = {record.name: record for record in environment}
        for spec in constraints:
            if (record := by_name.get(name_in(spec))) and not record.matches(spec):
                raise ConflictError(f"conda keeps {record}")
        self.attempts[environment] = outcome["attempt"]
        return environment

    def builds(self, specs: Sequence[str]) -> Sequence[Record]:
        return self.records(self._connection.call("builds", specs=specs))

    def fetch(self, builds: Sequence[Record]) -> Sequence[Path]:
        paths = self._connection.call("fetch", keys=[each.url for each in builds])
        new = [each for each in builds if each not in self._fetched]
        self._fetched.update(new)
        if sum(each.size or 0 for each in new) > _WORTH_A_WORD:
            what = str(new[0]) if len(new) == 1 else counted(len(new), "package")
            self._connection.call("say", line=printable(f"auditing {what}"))
        return list(map(Path, paths))
