import json
import sqlite3
from contextlib import closing

import pytest

from isaforge.survey.examine import Reading
from isaforge.survey.published import Published
from isaforge.survey.store import open_store
from support.programs import DATA
from support.surveys import channel_command, channel_json

WHEEL = "demo-1.0-py3-none-linux_x86_64.whl"
FROZEN = Published("demo", "1.0", "linux_x86_64", WHEEL, f"https://example.org/{WHEEL}", "ab" * 32)


def execute(database, script):
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(script)


@pytest.fixture
def database(tmp_path):
    execute(tmp_path / "results.sqlite", (DATA / "survey-v1.sql").read_text())
    return tmp_path / "results.sqlite"


@pytest.fixture
def journal(tmp_path):
    """That of a channel whose index was patched, and whose shards were set aside."""
    files = {
        "linux-64/repodata.json": "patched",
        ".isaforge-undo/linux-64/repodata.json.original": "index",
        ".isaforge-undo/linux-64/repodata_shards.msgpack.zst.original": "shards",
        ".isaforge-undo/journal.json": (DATA / "patch-journal-v1.json").read_text(),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path / ".isaforge-undo/journal.json"


def test_a_database_of_version_1_gives_its_verdicts_and_evidence(database):
    with open_store(database, "frozen") as store:
        assert store.take_on(iter([FROZEN])).to_read == 0
        (verdict,) = store.verdicts()
        assert verdict.level == 2 and "popcnt" in verdict.beyond_claim
        assert store.audit(verdict).evidence[0].file == "lib/libdemo.so"


def test_a_result_of_another_version_of_the_analysis_is_made_anew(database):
    with open_store(database, "newer") as store:
        store.take_on(iter([FROZEN]))
        assert list(store.due()) == [FROZEN]


def test_two_surveys_can_write_to_one_database_in_turns(database):
    files = [Published(name, "1", "any", name, name, name * 64) for name in "abc"]
    with open_store(database, "one") as one, open_store(database, "one") as other:
        for store in (one, other):
            store.take_on(iter(files))
        for pair in zip(one.due(), other.due(), strict=True):
            for store, file in zip((one, other), pair, strict=True):
                store.record(file, Reading.failed(file, "lost", "try again"))
        assert [verdict.file for verdict in one.verdicts()] == files


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("PRAGMA user_version = 2", "was written by a newer isaforge"),
        ("PRAGMA application_id = 0", "is a database, but not of a survey"),
        (None, "file is not a database"),
    ],
)
def test_a_database_that_is_not_ours_to_use_is_left_alone(channel, database, script, message):
    if script:
        execute(database, script)
    else:
        database.write_text("name,version\n" * 100)
    before = database.read_bytes()
    assert message in channel_command("survey", channel, "--database", database, status=2).stderr
    assert database.read_bytes() == before


def test_a_journal_of_version_1_is_undone(journal, tmp_path):
    assert channel_json("patch", tmp_path, "--undo")["exact"]
    restored = {path.name: path.read_text() for path in tmp_path.rglob("*.*")}
    assert restored == {"repodata.json": "index", "repodata_shards.msgpack.zst": "shards"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"schema": 2}, "was written by a newer isaforge"),
        ({"additions": []}, "is damaged"),
        ({"written": {"../outside": None}}, "is damaged"),
    ],
)
def test_a_newer_or_damaged_journal_is_refused(journal, tmp_path, change, message):
    journal.write_text(json.dumps(json.loads(journal.read_text()) | change))
    assert message in channel_command("patch", tmp_path, "--undo", status=2).stderr
    assert (tmp_path / "linux-64/repodata.json").read_text() == "patched"
