import shlex
from dataclasses import replace

import pytest

from isaforge.audit.advice import fit_command
from isaforge.diagnose.remedies import Culprit, ways_out
from isaforge.isa.host import host_cpu
from isaforge.isa.names import archspec_names
from isaforge.isa.parse import parse_cpu
from support.programs import DATA

NEHALEM = parse_cpu("nehalem")


@pytest.mark.parametrize(
    ("package", "first_step"),
    [
        (Culprit("x", environment="/my env"), ": isaforge fit '/my env' --cpu nehalem --apply"),
        (
            Culprit("x"),
            "activate the environment and install builds that run: isaforge fit --apply",
        ),
        (None, "rebuild it with -march=x86-64-v2"),
    ],
)
def test_the_first_step_fits_what_is_known_of_the_package(package, first_step):
    assert first_step in ways_out(package, {"avx"}, NEHALEM)[0]


def test_an_old_virtual_cpu_is_first_told_to_change_its_type():
    steps = ways_out(Culprit("x"), {"avx"}, replace(NEHALEM, virtual=True))
    assert "hiding AVX: set its CPU type to `host`" in steps[0]
    assert "isaforge fit" in steps[1]


def test_the_printed_command_names_a_cpu_with_the_very_same_features():
    reports = map(str, (DATA / "cpus").glob("*.txt"))
    for given in [*archspec_names(), *reports, "v1", "v3", "haswell-fma", "core2+aes", "host-avx"]:
        cpu = parse_cpu(given)
        *_, option, spelled = shlex.split(fit_command("env", [cpu]))
        assert (option, parse_cpu(spelled).features) == ("--cpu", cpu.features), given


def test_this_machine_needs_no_option():
    assert fit_command("env", [host_cpu()], apply=True) == "isaforge fit env --apply"
