"""A real project from PyPI, which asks for the build machine's own CPU unless told not to."""

import pytest

from support.demo import hnswlib_build
from support.programs import isaforge, validated

pytestmark = pytest.mark.slow


def test_each_levels_package_and_wheel_answer_a_query_on_its_oldest_cpu():
    result = validated("build", (hnswlib_build() / "result.json").read_text())
    assert [(each["kind"], each["level"]) for each in result["builds"]] == [
        (kind, level) for level in (1, 2, 3) for kind in ("conda", "wheel")
    ]
    assert all(each["test"]["tested"] and each["test"]["imitated"] for each in result["builds"])


def test_with_its_native_flag_it_is_refused_at_v1(tmp_path):
    told = isaforge("init", "hnswlib==0.8.0", "-o", "spec.yaml", cwd=tmp_path)
    assert "setup.py:76: -march=native" in told.stderr and "HNSWLIB_NO_NATIVE" in told.stdout
    refusal = isaforge("build", "spec.yaml", "-o", "out", cwd=tmp_path, status=1).stderr
    assert "needs more than x86-64-v1" in refusal and "setup.py:76: -march=native" in refusal
    assert "`" in refusal, "it quotes the instruction"
    assert not (tmp_path / "out" / "channel").exists()
