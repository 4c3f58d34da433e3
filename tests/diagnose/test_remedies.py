from dataclasses import replace

import pytest

from isaforge.diagnose.remedies import Culprit, ways_out
from isaforge.isa.parse import parse_cpu

NEHALEM = parse_cpu("nehalem")


@pytest.mark.parametrize(
    ("package", "first_step"),
    [
        (Culprit("x", "1", "conda", "py311_x86_64_v3_200"), "conda install x-x86-64-v2"),
        (Culprit("x", "1", "conda", "py311_x86_64_v2_100"), "isaforge selector x -c conda-forge"),
        (Culprit("x", "1", "conda", "py311_0"), "isaforge selector x -c conda-forge"),
        (Culprit("x", "1", "pip", "x86_64_v3"), "isaforge wheel install x --from"),
        (Culprit("x", "1", "pip"), "'x!=1' && isaforge audit wheels --cpu nehalem"),
        (Culprit("$(x)", "1", "conda"), "isaforge selector '$(x)'"),
        (None, "rebuild it with -march=x86-64-v2"),
    ],
)
def test_the_first_step_fits_how_the_package_was_installed(package, first_step):
    assert first_step in ways_out(package, {"avx"}, NEHALEM)[0]


def test_an_old_virtual_cpu_is_first_told_to_change_its_type():
    steps = ways_out(Culprit("x"), {"avx"}, replace(NEHALEM, virtual=True))
    assert "hiding AVX: set its CPU type to `host`" in steps[0]
    assert "isaforge init" in steps[-1]
