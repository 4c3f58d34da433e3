"""Surveys that are killed, or lose a worker. The server holds downloads back to fix the moment."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager

import pytest

from isaforge.conda.channels.index import publish
from isaforge.survey.published import Published
from isaforge.survey.workers import on_this_machine
from support.packages import pack_conda
from support.programs import validated
from support.server import serving
from support.surveys import channel_command, channel_json, code, die_on_fatal

PACKAGES, BEFORE_THE_KILL = 30, 12


class Turnstile(list):
    """Stands in for a server's list of requests, and holds up all but the first few downloads."""

    def __init__(self):
        self.opened = threading.Event()

    def append(self, path):
        if path.endswith(".conda"):
            super().append(path)
            if len(self) > BEFORE_THE_KILL:
                self.opened.wait()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    for number in range(PACKAGES):
        pack_conda(folder / "linux-64", code(folder, 1 + number % 3), name=f"package{number}")
    publish(folder)
    with serving(folder) as server:
        yield server


@pytest.fixture(scope="module")
def unbroken(served, tmp_path_factory):
    database = tmp_path_factory.mktemp("unbroken") / "results.sqlite"
    found = channel_json("survey", served.url, "--database", database, status=1)
    assert (len(found["artifacts"]), found["summary"]["beyond_claim"]) == (PACKAGES, 20)
    return results_of(found), rows(database)


@pytest.fixture
def turnstile(served, unbroken):
    served.requests = Turnstile()
    yield served.requests
    served.requests.opened.set()


def results_of(document):
    return [document[key] for key in ("summary", "artifacts", "unreadable")]


def rows(database):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("SELECT * FROM results ORDER BY checksum").fetchall()


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def started(*arguments, **options):
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def started_survey(served, database, *more, **options):
    command = ["isaforge", "channel", "survey", served.url, "--database", database, "--json"]
    return started(*command, *more, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["SIGKILL", "Ctrl-C"])
def test_a_stopped_survey_resumes_to_the_same_result(served, unbroken, turnstile, tmp_path, stop):
    database, scratch = tmp_path / "results.sqlite", tmp_path / "scratch"
    scratch.mkdir()
    with started_survey(served, database, "-j2", env=os.environ | {"TMPDIR": scratch}) as survey:
        wait_until(lambda: len(turnstile) > BEFORE_THE_KILL)
        wait_until(lambda: len(rows(database)) == BEFORE_THE_KILL)
        survey.send_signal(stop)
        # This returns only once the workers, which share these pipes, have ended too.
        _, errors = survey.communicate(timeout=60)
    assert b"Traceback" not in errors
    assert not list(scratch.iterdir())

    turnstile.opened.set()
    resumed = channel_json("survey", served.url, "--database", database, status=1)
    assert resumed["workload"]["to_read"] == PACKAGES - BEFORE_THE_KILL
    assert (results_of(resumed), rows(database)) == unbroken


@pytest.fixture
def on_cluster(served, turnstile, tmp_path):
    """A survey, its scheduler and one of two workers, each of which is stuck in a download."""
    database, address_file = tmp_path / "results.sqlite", tmp_path / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", address_file]
    with ExitStack() as stack:

        def dask(role, *options):
            command = [f"distributed.cli.dask_{role}", *local, "--dashboard-address", "127.0.0.1:0"]
            return stack.enter_context(started(*command, *options, stderr=subprocess.DEVNULL))

        scheduler = dask("scheduler", "--port", "0")
        alone = ["--no-nanny", "--nthreads", "1", "--local-directory", tmp_path]
        worker, _ = dask("worker", *alone), dask("worker", *alone)
        wait_until(lambda: address_file.exists() and address_file.read_text().endswith("}"))
        address = json.loads(address_file.read_text())["address"]
        survey = stack.enter_context(started_survey(served, database, "--scheduler", address))
        wait_until(lambda: len(turnstile) == BEFORE_THE_KILL + 2)
        yield survey, scheduler, worker


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_result(
    on_cluster, unbroken, turnstile, tmp_path
):
    survey, _, worker = on_cluster
    worker.kill()
    worker.wait()
    turnstile.opened.set()
    output, errors = survey.communicate(timeout=180)
    assert survey.returncode == 1, errors
    assert len(turnstile) > PACKAGES
    found = validated("channel-survey", output)
    assert (results_of(found), rows(tmp_path / "results.sqlite")) == unbroken


def test_a_survey_that_loses_its_scheduler_says_so_and_keeps_its_results(on_cluster, tmp_path):
    survey, scheduler, _ = on_cluster
    wait_until(lambda: len(rows(tmp_path / "results.sqlite")) == BEFORE_THE_KILL)
    scheduler.kill()
    _, errors = survey.communicate(timeout=180)
    assert survey.returncode == 2
    assert b"is gone" in errors and b"Traceback" not in errors, errors.decode()
    assert len(rows(tmp_path / "results.sqlite")) == BEFORE_THE_KILL


def test_a_scheduler_address_that_is_none_is_an_error(served, fresh):
    result = channel_command("survey", served.url, *fresh, "--scheduler", "what://", status=2)
    assert "cannot reach the Dask scheduler" in result.stderr


def test_a_file_that_kills_its_process_is_recorded_and_the_rest_are_read():
    names = ["first", "fatal", "third", "fourth", "fifth", "sixth", "seventh"]
    files = (Published(name, "1", "linux-64", name, name) for name in names)
    readings = {file.name: reading for file, reading in on_this_machine(die_on_fatal, files, 1)}
    assert sorted(readings) == sorted(names)
    assert [name for name, reading in readings.items() if reading] == ["fatal"]
    assert "died" in readings["fatal"].outcome.message and not readings["fatal"].is_final
