"""Whether the levels are worth it: the statistics, and whole runs whose speeds the test decides."""

import random

import pytest

from isaforge.builder.results import FailedTestsError
from isaforge.builder.timing import rounds
from isaforge.builder.timing.speed import Speed
from isaforge.isa.host import host_cpu
from isaforge.isa.names import level_cpu
from isaforge.report import build as report
from isaforge.spec.model import Benchmark
from support.parts import Parts
from support.programs import validated


def noisy(chance, seconds, count):
    """Times on a machine that is sometimes busy."""
    return [
        seconds * chance.uniform(1, 1.1) * chance.choice([1, 1, 1, 1, 1.6]) for _ in range(count)
    ]


@pytest.mark.parametrize(("seconds", "verdict"), [(1, "same"), (0.5, "faster"), (2, "slower")])
def test_noise_seldom_gives_the_wrong_verdict(seconds, verdict):
    chance = random.Random(1)
    speeds = [Speed.of(noisy(chance, seconds, 15), noisy(chance, 1, 15)) for _ in range(500)]
    assert sum(speed.verdict == verdict for speed in speeds) >= 490
    assert sum(speed.low <= 1 / seconds <= speed.high for speed in speeds) >= 485


def test_drift_cancels_out_and_a_trifle_is_no_gain():
    drifting = [1, 2, 3, 4, 5, 6, 7]
    assert Speed.of([each / 1.25 for each in drifting], drifting).low == pytest.approx(1.25)
    assert Speed.of([each / 1.01 for each in drifting], drifting).verdict == "same"


@pytest.fixture
def timed(tmp_path, monkeypatch):
    """Merges builds whose program `cost` takes the given time, on a clock of our own."""
    if host_cpu().level < 3:
        pytest.skip("this machine cannot run v3")
    parts, clock = Parts(tmp_path), tmp_path / "clock"
    clock.touch()
    monkeypatch.setattr(rounds, "perf_counter", lambda: sum(map(int, clock.read_text().split())))

    def merge(costs, command="sh check.sh sh $PREFIX/bin/cost", **options):
        for level, cost in enumerate(costs, start=1):
            parts.add(level, more={"bin/cost": f"echo {cost} >> {clock}"})
        spec = {"levels": (1, 2, 3), "channels": (str(parts.empty_channel()),)}
        return parts.merge(**spec, benchmark=Benchmark((command,), ("*.sh",)), **options)

    merge.clock, merge.out = clock, parts.out
    return merge


def test_a_slower_level_and_an_idle_one_are_told_how_to_be_left_out(timed, capsys):
    result = timed([100, 101, 200])
    idle, slower = result.warnings
    assert idle.startswith("v2 gains nothing over v1") and "`levels: [v1, v3]`" in idle
    assert "takes 2.00 times as long as at v1" in slower and "`levels: [v1, v2]`" in slower
    assert timed.clock.read_text().split()[3:9] == ["101", "200", "100", "200", "100", "101"]

    report.show(result)
    assert capsys.readouterr().out.count("0.50 times   0.50 to 0.50   slower") == 1
    report.show_json(result)
    document = validated("build", capsys.readouterr().out)
    assert [each["verdict"] for each in document["benchmarks"]] == ["same", "same", "slower"]
    assert [each["size"] for each in document["builds"]] == [
        each.path.stat().st_size for each in result.builds
    ]


def test_levels_that_gain_get_no_warning_unless_a_lower_one_is_faster(timed):
    assert timed([100, 50, 25]).warnings == ()
    (warning,) = timed([100, 25, 50]).warnings
    assert "takes 2.00 times as long as at v2" in warning


def test_a_level_above_this_machine_is_not_timed(timed, monkeypatch):
    for module in ("rounds", "warnings"):
        monkeypatch.setattr(f"isaforge.builder.timing.{module}.host_cpu", lambda: level_cpu(2))
    result = timed([100, 50, 25])
    assert [each.job.level for each in result.timings] == [1, 2]
    assert result.warnings == ("v3 was not timed, since this machine cannot run it",)


def test_a_benchmark_that_fails_publishes_nothing_and_can_be_skipped(timed):
    with pytest.raises(FailedTestsError, match=r"conda-v1 failed: .* status 3\n +no input"):
        timed([1, 1, 1], "echo no input; exit 3")
    assert not (timed.out / "channel").exists()
    assert timed([1, 1, 1], "exit 3", options={"benchmark": False}).timings == ()
