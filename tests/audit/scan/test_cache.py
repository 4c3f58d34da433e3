import os
import shutil
from importlib import metadata

import pytest

from isaforge import audit_artifact, audit_paths, parse_cpu, runs_on
from isaforge.audit.scan import cache, processes
from support.packages import library, pack_conda, pack_wheel

MAKERS = {
    "wheel": lambda folder, level: pack_wheel(folder, {"core.so": library(folder, level)}),
    "conda": lambda folder, level: pack_conda(folder, {"core.so": library(folder, level)}),
    "binary": library,
    "folder": lambda folder, level: library(folder, level).parent,
}


@pytest.fixture
def sweeps(monkeypatch, tmp_path):
    """An empty cache, and a list that grows with each binary that is really analysed."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    calls, audit_binary = [], processes.audit_binary

    def counted(data, **options):
        calls.append(len(data))
        return audit_binary(data, **options)

    monkeypatch.setattr(processes, "audit_binary", counted)
    return calls


def entries(tmp_path):
    return [path for path in (tmp_path / "cache/isaforge").rglob("*") if path.is_file()]


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_repeat_analyses_nothing_and_changed_content_is_analysed_again(tmp_path, sweeps, make):
    path = make(tmp_path / "in", 3)
    assert audit_artifact(path) == audit_artifact(path)
    assert len(sweeps) == 1
    assert make(tmp_path / "in", 2) == path
    assert audit_artifact(path).level == 2


def test_a_renamed_wheel_shares_the_verdict_but_not_the_claim(tmp_path, sweeps):
    plain = MAKERS["wheel"](tmp_path, 3)
    renamed = shutil.copy(plain, str(plain).replace(".whl", "-x86_64_v3.whl"))
    assert [audit_artifact(path).claim.level for path in (plain, renamed)] == [1, 3]
    assert len(sweeps) == 1


def test_the_cache_can_be_left_alone(tmp_path, sweeps):
    audit_artifact(library(tmp_path, 3), cache=False)
    assert entries(tmp_path) == []


def test_an_entry_that_was_damaged_is_worked_out_afresh(tmp_path, sweeps):
    path = MAKERS["wheel"](tmp_path, 3)
    first = audit_artifact(path)
    [entry] = entries(tmp_path)
    entry.write_bytes(entry.read_bytes().replace(b"avx2", b"sse3"))
    assert audit_artifact(path) == first


def test_another_version_of_the_analyser_trusts_no_entry(tmp_path, sweeps, monkeypatch):
    audit_artifact(library(tmp_path, 3))
    monkeypatch.setattr(cache, "analyser_id", lambda: "another")
    audit_artifact(library(tmp_path, 3))
    assert len(sweeps) == 2


def test_a_new_version_drops_the_verdicts_of_old_ones_but_not_of_recent_ones(tmp_path, sweeps):
    root = tmp_path / "cache/isaforge/audit"
    for version in ("old", "recent"):
        (root / version / "00").mkdir(parents=True)
    os.utime(root / "old", (0, 0))
    audit_artifact(library(tmp_path, 3))
    assert {folder.name for folder in root.iterdir()} == {"recent", cache.analyser_id()}


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, sweeps):
    (tmp_path / "cache").write_text("a file in the way")
    assert audit_artifact(library(tmp_path, 3)).level == 3


def test_another_version_of_the_decoder_trusts_no_entry(monkeypatch):
    assert metadata.version("iced-x86") in cache.decoder_version()
    before = cache.analyser_id.__wrapped__()
    monkeypatch.setattr(cache, "decoder_version", lambda: "iced_x86-9.dist-info")
    assert cache.analyser_id.__wrapped__() != before


def test_a_file_that_was_rewritten_with_its_old_size_and_date_is_read_again(tmp_path, sweeps):
    path = library(tmp_path / "in", 3)
    status = path.stat()
    assert audit_artifact(path.parent).level == 3
    path.write_bytes(library(tmp_path, 1).read_bytes().ljust(status.st_size, b"\0"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert audit_artifact(path.parent).level == 1


def test_a_verdict_for_one_cpu_is_not_recalled_for_another(tmp_path, sweeps):
    folder = library(tmp_path / "in", 2).parent
    for name, answer in [("haswell", "yes"), ("core2", "no")]:
        [audit] = audit_paths(folder, only_for=[parse_cpu(name)])
        assert runs_on(audit, parse_cpu(name)) == answer
    assert audit_artifact(folder).level == 2
