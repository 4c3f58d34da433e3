import contextlib
import sys
import threading

import pytest

from isaforge import Progress, audit_artifact, audit_paths
from isaforge.audit.scan import processes
from isaforge.base import pool
from isaforge.base.pool import Budget, WorkerPool, map_ahead
from support.packages import library, pack_wheel


@pytest.fixture
def wheel(tmp_path):
    files = {f"lib{level}.so": library(tmp_path, level).read_bytes() for level in (1, 2, 3, 4)}
    return pack_wheel(tmp_path, files | {"cut.so": files["lib1.so"][:3000]})


def fail(*arguments, **options):
    raise RuntimeError("not here")


def test_helper_processes_give_the_verdicts_of_one_thread(wheel, monkeypatch):
    alone = audit_artifact(wheel, cache=False, jobs=1)
    monkeypatch.setattr(processes, "_SECONDS_ALONE", 0)
    monkeypatch.setattr(processes, "_SMALLEST_SENT", 0)
    monkeypatch.setattr(processes, "audit_binary", fail)
    assert audit_artifact(wheel, cache=False, jobs=2) == alone


def test_small_binaries_start_no_helper_however_long_they_take(wheel, monkeypatch):
    alone = audit_artifact(wheel, cache=False, jobs=1)
    monkeypatch.setattr(processes, "_SECONDS_ALONE", 0)
    monkeypatch.setattr(pool, "_start_worker", fail)
    assert audit_artifact(wheel, cache=False, jobs=2) == alone


@pytest.mark.parametrize("python", ["/bin/false", "/absent"])
def test_without_helpers_the_work_is_done_all_the_same(wheel, monkeypatch, python):
    alone = audit_artifact(wheel, cache=False, jobs=1)
    monkeypatch.setattr(processes, "_SECONDS_ALONE", 0)
    monkeypatch.setattr(processes, "_SMALLEST_SENT", 0)
    monkeypatch.setattr(sys, "executable", python)
    assert audit_artifact(wheel, cache=False, jobs=2) == alone


def test_a_bug_in_the_analysis_of_a_binary_is_reported_and_not_remembered(wheel, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(processes, "audit_binary", fail)
        failed = audit_artifact(wheel)
    assert "this is a bug in isaforge" in failed.damaged[-1].reason
    assert len(audit_artifact(wheel).binaries) == 4


class Tally(Progress):
    def __init__(self):
        self.totals, self.amounts = [], []

    def task(self, description, total=None, *, in_bytes=False):
        self.totals.append(total)
        return contextlib.nullcontext(self.amounts.append)


@pytest.mark.parametrize("copies", [1, 3])
def test_progress_reaches_its_total(wheel, copies):
    tally = Tally()
    assert len(list(audit_paths([wheel] * copies, cache=False, progress=tally))) == copies
    assert tally.totals == [sum(tally.amounts)]


def test_a_caller_that_stops_early_leaves_no_threads(wheel):
    results = audit_paths([wheel] * 200, cache=False)
    next(results)
    results.close()
    assert [each for each in threading.enumerate() if each.name.startswith("isaforge")] == []


def test_work_does_not_run_far_ahead_of_its_reader():
    numbers = iter(range(100))
    with WorkerPool(2) as workers:
        assert next(map_ahead(workers, str, numbers, 5)) == "0"
    assert next(numbers) == 6


def test_what_exceeds_the_budget_is_granted_alone():
    budget = Budget(10)
    budget.take(50)
    waiting = threading.Thread(target=budget.take, args=[1])
    waiting.start()
    waiting.join(0.05)
    assert waiting.is_alive()
    budget.give_back(50)
    waiting.join()
