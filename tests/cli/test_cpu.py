import sys
from pathlib import Path

import archspec.cpu
import pytest

from isaforge.isa.features import level_features
from isaforge.isa.parse import parse_cpu
from support.programs import DATA, HASWELL, TRUE_V1, emulated, isaforge, isaforge_json, validated


def on(model, *arguments):
    return emulated(model, sys.executable, "-m", "isaforge", "cpu", *arguments).stdout


@pytest.mark.skipif(not Path("/proc/cpuinfo").exists(), reason="compares with Linux's own list")
def test_the_host_is_what_the_kernel_and_archspec_say():
    (host,) = isaforge_json("cpu", "cpu")["cpus"]
    kernel = parse_cpu("/proc/cpuinfo")
    assert host["level"] == kernel.level
    assert set(host["features"]) & level_features(4) == kernel.features & level_features(4)
    assert kernel.archspec == archspec.cpu.host().name


@pytest.mark.parametrize(
    ("model", "level", "has_avx"),
    [("SandyBridge", 2, True), (HASWELL, 3, True), (f"{HASWELL},-xsave", 2, False)],
)
def test_the_host_is_asked_directly(model, level, has_avx):
    (cpu,) = validated("cpu", on(model, "--json"))["cpus"]
    assert (cpu["level"], "avx" in cpu["features"]) == (level, has_avx)


def test_it_runs_on_a_true_v1_cpu_and_suspects_the_virtual_machine():
    output = on(TRUE_V1)
    assert "x86-64-v1" in output
    assert "none beyond SSE2" in output
    assert "is a virtual machine" in output


def test_one_cpu_shows_what_it_lacks():
    output = isaforge("cpu", "-", input=(DATA / "cpus" / "celeron-j1900.txt").read_text()).stdout
    assert "lacks for v3  avx avx2 fma f16c bmi1 bmi2 lzcnt\n" in output
    assert "virtual machine" not in output


def test_a_fleet_shows_what_all_have():
    output = isaforge("cpu", "sandybridge", "zen3").stdout
    assert "All 2 run x86-64-v2, and have AVX too." in output
    assert "CONDA_OVERRIDE_ARCHSPEC=x86_64_v2" in output


def test_its_json_describes_the_same_cpus_again():
    first = isaforge("cpu", "k10", "haswell-aes", "--json").stdout
    again = isaforge_json("cpu", "cpu", "-", input=first)
    assert again["common"] == validated("cpu", first)["common"]
    assert [cpu["features"] for cpu in again["cpus"]] == [
        cpu["features"] for cpu in validated("cpu", first)["cpus"]
    ]


def test_a_model_name_cannot_steer_the_terminal():
    report = (DATA / "cpus" / "core-i7-960.txt").read_text().replace("Core(TM)", "[red]\x1b]0;x\a")
    assert r"[red]\x1b]0;x\x07" in isaforge("cpu", "-", input=report).stdout


def test_an_unknown_cpu_ends_with_status_2():
    result = isaforge("cpu", "pentium9", status=2)
    assert (result.stdout, "unknown CPU 'pentium9'" in result.stderr) == ("", True)
