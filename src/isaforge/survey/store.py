"""The SQLite file that keeps every result, by the checksum of what was read.

Each result is committed as it arrives, so a survey can be killed at any moment. The list of the
files in hand is a temporary table, which keeps memory flat and leaves no URL in the file.
"""

from __future__ import annotations

import functools
import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import fields, replace
from itertools import count, islice
from pathlib import Path
from typing import Any

from isaforge.artifacts.claims import Claim, conda_claim
from isaforge.artifacts.model import Unreadable
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.record import from_record, to_record
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import cache_dir, sha256_of, unwritable_cache, writing_to
from isaforge.base.text import printable
from isaforge.isa.features import ordered
from isaforge.survey.examine import Reading
from isaforge.survey.published import Published
from isaforge.survey.verdict import SurveyedFile, Workload

SCHEMA_VERSION = 1

_APPLICATION_ID = int.from_bytes(b"ISAF")
_BUSY_SECONDS = 60
_UNWRITABLE = ("SQLITE_READONLY", "SQLITE_CANTOPEN")
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS results (
    checksum     TEXT NOT NULL,
    file_name    TEXT NOT NULL,    -- part of the key, because a wheel's name holds its claim
    name         TEXT NOT NULL,
    version      TEXT NOT NULL,
    platform     TEXT NOT NULL,
    analyser     TEXT NOT NULL,    -- a result of another version of the analysis is made anew
    is_final     INTEGER NOT NULL, -- 0: the next survey tries again
    level        INTEGER,
    requires     TEXT NOT NULL DEFAULT '', -- this and the next three: features, with spaces between
    dispatched   TEXT NOT NULL DEFAULT '',
    claim        TEXT NOT NULL DEFAULT '', -- the file's own, whatever an index says
    beyond_claim TEXT NOT NULL DEFAULT '',
    claim_source TEXT NOT NULL DEFAULT 'default',
    unanalysed   TEXT,             -- a JSON array of sentences
    error        TEXT,
    remedy       TEXT,
    audit        TEXT,             -- JSON: one of the artifacts of `isaforge audit --json`
    PRIMARY KEY (checksum, file_name)
);
CREATE TABLE IF NOT EXISTS local_files (  -- spares hashing a file that has not changed
    path     BLOB PRIMARY KEY,
    stamp    TEXT NOT NULL,
    checksum TEXT NOT NULL
);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""
_FILE_FIELDS = [field.name for field in fields(Published)]
_FILE = ", ".join(_FILE_FIELDS)
_ITS_RESULT = "results.checksum = listing.key AND results.file_name = listing.file_name"
_BATCH = 500


class Store:
    def __init__(self, connection: sqlite3.Connection, analyser: str) -> None:
        self._db = connection
        self._analyser = analyser

    def measure(self, path: str) -> tuple[int, str]:
        """The size and SHA-256 of a local file, which is read only if it has changed."""
        status = os.stat(path)  # noqa: PTH116
        key = os.fsencode(path), f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        query = "SELECT checksum FROM local_files WHERE path = ? AND stamp = ?"
        if known := self._db.execute(query, key).fetchone():
            return status.st_size, known[0]
        checksum = sha256_of(Path(path))
        self._db.execute("REPLACE INTO local_files VALUES (?, ?, ?)", (*key, checksum))
        return status.st_size, checksum

    def take_on(self, files: Iterator[Published]) -> Workload:
        """Make these the files in hand, and say how much of them is new."""
        self._db.execute(f"CREATE TEMP TABLE listing ({_FILE}, key TEXT, UNIQUE (url))")
        while rows := list(map(_listing_row, islice(files, _BATCH))):
            with self._db:
                self._db.execute("BEGIN")
                places = ", ".join("?" * len(rows[0]))
                self._db.executemany(f"INSERT OR IGNORE INTO listing VALUES ({places})", rows)
        # The largest come first, so that the cores end together.
        self._db.execute(
            f"""CREATE TEMP TABLE due AS SELECT {_FILE} FROM listing WHERE NOT EXISTS (
                    SELECT 1 FROM results WHERE {_ITS_RESULT} AND analyser = ? AND is_final
                ) ORDER BY size DESC""",
            [self._analyser],
        )
        counts = self._db.execute(
            """SELECT (SELECT count(*) FROM listing), (SELECT count(*) FROM due),
                      count(*), total(size), total(size IS NULL)
               FROM due WHERE url NOT LIKE 'file:%'"""
        )
        return Workload(*map(int, counts.fetchone()))

    def due(self) -> Iterator[Published]:
        """The files in hand that have no result yet."""
        # A cursor left open would hold a snapshot, and another survey's commit would fail ours.
        for number in count(1):
            rows = self._db.execute("SELECT * FROM due WHERE rowid = ?", [number]).fetchall()
            if not rows:
                return
            yield _published(rows[0])

    def record(self, file: Published, reading: Reading) -> None:
        row = {
            "checksum": _key(file),
            **{key: getattr(file, key) for key in ("file_name", "name", "version", "platform")},
            "analyser": self._analyser,
            "is_final": reading.is_final and file.key is not None,
            **_columns(reading.outcome, file),
        }
        places = ", ".join(f":{column}" for column in row)
        self._db.execute(f"REPLACE INTO results ({', '.join(row)}) VALUES ({places})", row)

    def verdicts(self) -> Iterator[SurveyedFile]:
        """On the files in hand, by name, version and platform."""
        return self._verdicts("TRUE")

    def findings(self) -> Iterator[SurveyedFile]:
        """Those verdicts that tell of a broken claim, an error or code that was not analysed."""
        suspects = self._verdicts(
            "requires != '' OR beyond_claim != '' OR error NOT NULL OR unanalysed NOT NULL"
        )
        return (each for each in suspects if each.beyond_claim or each.error or each.unanalysed)

    def _verdicts(self, condition: str) -> Iterator[SurveyedFile]:
        query = f"""
            SELECT listing.*, level, requires, dispatched, claim, beyond_claim, claim_source,
                   unanalysed, error, remedy, typeof(audit) != 'null'
            FROM listing JOIN results ON {_ITS_RESULT} WHERE {condition}
            ORDER BY listing.name, listing.version, listing.platform, listing.file_name, url"""
        for row in self._db.execute(query):
            yield _verdict(_published(row), row[len(_FILE_FIELDS) + 1 :])

    def audit(self, verdict: SurveyedFile) -> ArtifactAudit:
        """The whole audit behind the verdict on a file that could be opened."""
        file = verdict.file
        query = "SELECT audit FROM results WHERE checksum = ? AND file_name = ?"
        (text,) = self._db.execute(query, (_key(file), file.file_name)).fetchone()
        return replace(from_record(json.loads(text)), path=file.location, claim=verdict.claim)


@contextmanager
def open_store(path: Path, analyser: str) -> Iterator[Store]:
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, _BUSY_SECONDS, isolation_level=None)) as connection:
            _prepare(connection, path)
            yield Store(connection, analyser)
    except sqlite3.OperationalError as error:
        if path.is_relative_to(cache_dir("")) and error.sqlite_errorname.startswith(_UNWRITABLE):
            raise unwritable_cache(str(error)) from error
        remedy = "check its permissions and the free space, or name another with --database"
        raise IsaforgeError(f"cannot use the database {path}: {error}", remedy) from error
    except sqlite3.DatabaseError as error:
        remedy = "name another with --database; a survey without its database starts afresh"
        raise IsaforgeError(f"cannot read the database {path}: {error}", remedy) from error


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    owner, version, tables = connection.execute(
        """SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
           FROM pragma_application_id, pragma_user_version"""
    ).fetchone()
    if tables and owner != _APPLICATION_ID:
        remedy = "name another file with --database"
        raise IsaforgeError(f"{path} is a database, but not of a survey", remedy)
    if version > SCHEMA_VERSION:
        raise IsaforgeError(
            f"{path} was written by a newer isaforge (schema {version}, not {SCHEMA_VERSION})",
            "upgrade isaforge, or name another file with --database",
        )
    if not tables:
        connection.executescript(_SCHEMA)
    # With a write-ahead log, a commit costs microseconds and still survives a kill.
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")


def _key(file: Published) -> str:
    return file.key or f"unknown:{file.location}"


def _listing_row(file: Published) -> tuple[object, ...]:
    depends = None if file.depends is None else "\n".join(file.depends)
    return *(vars(file) | {"depends": depends}).values(), _key(file)


def _published(row: Sequence[Any]) -> Published:
    values = dict(zip(_FILE_FIELDS, row, strict=False))
    if values["depends"] is not None:
        values["depends"] = tuple(values["depends"].splitlines())
    return Published(**values)


def _columns(outcome: ArtifactAudit | Unreadable, file: Published) -> dict[str, object]:
    if isinstance(outcome, Unreadable):
        # The same content may be met again elsewhere, so its place is not kept.
        error = _restarted(outcome.message, file.location, file.file_name)
        return {"error": printable(error), "remedy": outcome.remedy}
    damage = "; ".join(f"{gap.file}: {gap.reason}" for gap in outcome.damaged)
    return {
        "level": outcome.level,
        "requires": " ".join(ordered(outcome.requires)),
        "dispatched": " ".join(ordered(outcome.dispatched)),
        "claim": " ".join(ordered(outcome.claim.features)),
        "beyond_claim": " ".join(ordered(outcome.beyond_claim)),
        "claim_source": outcome.claim.source,
        "unanalysed": json.dumps(outcome.unanalysed) if outcome.unanalysed else None,
        "error": f"{file.file_name}: {printable(damage)}" if damage else None,
        "audit": json.dumps(to_record(outcome), separators=(",", ":")),
    }


def _verdict(file: Published, row: Sequence[Any]) -> SurveyedFile:
    level, *lists, claim_source, unanalysed, error, remedy, is_opened = row
    requires, dispatched, claimed, beyond_claim = map(_features, lists)
    claim = Claim(claimed, claim_source)
    error = error and _restarted(error, file.file_name, file.location)
    if file.depends is not None:
        claim = conda_claim(file.depends)
        beyond_claim = claim.exceeded_by(requires | beyond_claim)
    return SurveyedFile(
        file,
        level,
        requires,
        dispatched,
        claim,
        beyond_claim,
        tuple(json.loads(unanalysed)) if unanalysed else (),
        Unreadable(file.location, error, remedy) if error else None,
        bool(is_opened),
    )


def _restarted(text: str, old: str, new: str) -> str:
    return new + text.removeprefix(old) if text.startswith(old) else text


@functools.lru_cache(maxsize=1024)
def _features(text: str) -> frozenset[str]:
    return frozenset(text.split())
