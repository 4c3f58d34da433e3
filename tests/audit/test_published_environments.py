"""Whole conda-forge environments, whose workloads were run as these CPUs."""

import pytest

from isaforge import Target, parse_cpu, review, runs_on
from isaforge.conda.channels.opening import open_channels
from isaforge.conda.solver import Solver, install

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("specs", "refused"),
    [
        (["pyarrow=19.0.1", "numpy<2.4"], {"core2": [], "nehalem": [], "haswell": []}),
        (["pytorch-cpu"], {"nehalem": [], "haswell": []}),
        (["opencv=5.0.0"], {"nehalem": [], "haswell": []}),
        (["sysroot_linux-64=2.17"], {"core2": [], "haswell": []}),
        (["numpy=2.3.5"], {"core2": []}),
        (["numpy=2.4.6"], {"core2": ["numpy"], "nehalem": []}),
        (["libarrow=25"], {"core2": ["libarrow"], "nehalem": []}),
        (["polars"], {"nehalem": ["polars-runtime-32"], "haswell": []}),
        (["polars", "polars-runtime-compat"], {"nehalem": []}),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else "",
)
def test_only_what_crashes_is_refused_and_nothing_is_unsure(tmp_path, specs, refused):
    solver = Solver(open_channels(["conda-forge"], override=True))
    install(solver.solve(["python=3.11", *specs], parse_cpu("v2")), tmp_path / "env")
    for name, packages in refused.items():
        cpu = parse_cpu(name)
        audits = review(tmp_path / "env", Target(cpu=cpu)).artifacts
        answers = {each.name: runs_on(each, cpu) for each in audits if runs_on(each, cpu) != "yes"}
        assert answers == dict.fromkeys(packages, "no"), name
