"""Judging a set of packages together, as a solver asks."""

import json
import sys
import zipfile

import pytest

from isaforge import parse_cpu
from isaforge.audit.verdicts import Package, is_known, judge
from isaforge.base.files import sha256_of
from support.packages import library, pack_conda, pack_wheel
from support.programs import run

CPUS = [parse_cpu(name) for name in ("core2", "nehalem", "haswell")]


def answers(results):
    return {each.name: [verdict.runs for verdict in each.verdicts] for each in results}


def test_each_kind_of_package_gets_a_verdict_for_each_cpu(tmp_path):
    wheel = pack_wheel(tmp_path, {"a/a.so": library(tmp_path, 2)}, name="a")
    archive = pack_conda(tmp_path, {"lib/libb.so": library(tmp_path, 3)}, name="b")
    unpacked = library(tmp_path / "c/lib", 1).parents[1]
    (unpacked / "info").mkdir()
    (unpacked / "info/index.json").write_text('{"name": "c"}')
    library(tmp_path / "env/lib", 4, name="libd.so")
    record = tmp_path / "env/conda-meta/d-1-0.json"
    record.parent.mkdir()
    record.write_text(json.dumps({"name": "d", "files": ["lib/libd.so"]}))
    with zipfile.ZipFile(pack_wheel(tmp_path, {"e.so": library(tmp_path, 2)}, name="e")) as zipped:
        zipped.extractall(tmp_path / "site")

    results = judge([wheel, archive, unpacked, record, tmp_path / "site/e-1.0.dist-info"], CPUS)
    assert answers(results) == {
        "a": ["no", "yes", "yes"],
        "b": ["no", "no", "yes"],
        "c": ["yes", "yes", "yes"],
        "d": ["no", "no", "no"],
        "e": ["no", "yes", "yes"],
    }
    verdict = results[0].verdicts[0]
    assert (verdict.lacks, verdict.reason) == ({"sse4_1", "popcnt"}, "it requires SSE4.1, POPCNT")
    assert verdict.evidence[0].file == "a/a.so"


def test_a_package_that_was_judged_is_known_by_its_digest(tmp_path):
    wheel = pack_wheel(tmp_path, {"a.so": library(tmp_path, 3)}, name="known")
    digest = sha256_of(wheel)
    assert not is_known(digest, CPUS)
    first = judge([wheel], CPUS)
    wheel.unlink()
    assert is_known(digest, CPUS)
    assert judge([Package(sha256=digest)], CPUS) == first


def test_a_file_that_changed_is_judged_again(tmp_path):
    def verdict(level):
        return judge([pack_wheel(tmp_path, {"a.so": library(tmp_path, level)})], CPUS)[0].runs

    assert [verdict(1), verdict(3), verdict(1)] == ["yes", "no", "yes"]


@pytest.mark.parametrize("fault", ["absent", "cut archive", "cut binary", "unknown digest"])
def test_what_cannot_be_read_is_unsure_and_stops_no_other(tmp_path, fault):
    binary = library(tmp_path).read_bytes()
    bad = pack_wheel(tmp_path, {"a.so": binary[:3000]}, name="bad")
    if fault == "absent":
        bad.unlink()
    elif fault == "cut archive":
        bad.write_bytes(bad.read_bytes()[:100])
    package = Package(sha256="0" * 64) if fault == "unknown digest" else bad
    unread, sound = judge([package, pack_wheel(tmp_path, {"a.so": binary})], CPUS)
    assert (unread.runs, sound.runs, sound.error) == ("unsure", "yes", None)
    assert unread.error.message


def test_a_repeat_imports_no_analysis(tmp_path):
    script = """
import sys
from pathlib import Path
from isaforge.audit.verdicts import judge
from isaforge.isa.cpu import Cpu

[result] = judge([Path(sys.argv[1])], [Cpu("old", frozenset(), "x86_64")])
print(result.runs, {"iced_x86", "rich", "isaforge.audit.paths"} & set(sys.modules) != set())
"""
    wheel = pack_wheel(tmp_path, {"a.so": library(tmp_path, 2)})
    outputs = [run(sys.executable, "-c", script, wheel).stdout.split() for _ in range(2)]
    assert outputs == [["no", "True"], ["no", "False"]]
