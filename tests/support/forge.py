"""conda-forge's troubles in small, on a local channel with real libraries."""

from isaforge.conda.gate import level_gate
from isaforge.conda.package import Package
from isaforge.levels.names import CONDA_FORGE_GATE
from support.channels import Upstream

_NO_PIP_PACKAGES = """#!/bin/sh
echo '{"installed": []}'
"""
"""A stand-in for Python, which micromamba asks what pip has installed."""


def small_forge(folder):
    """`flow` has a v1 build that solvers shun, and `arrays` hides a need for v2 from 2.4 on."""
    upstream = Upstream(folder)
    upstream.pythons()
    for python in ("3.11", "3.12"):
        upstream.add("python", f"{python}.0", files={"bin/python": _NO_PIP_PACKAGES})
        for minor in range(7):
            upstream.add("arrays", f"2.{minor}", 1 if minor < 4 else 2, python=python)
    builds = [
        ("1.0", "3.12", 1, 0),
        ("2.0", "3.11", 1, 4),
        ("2.0", "3.11", 3, 54),
        ("2.0", "3.12", 3, 54),
    ]
    for version, python, level, number in builds:
        build = f"cpu_py{python.replace('.', '')}_{number}"
        needs = ["arrays", f"{CONDA_FORGE_GATE} >={level}"]
        shared = {"python": python, "build": build, "build_number": number}
        upstream.add("flow-base", version, level, depends=needs, **shared)
        pinned = [f"flow-base {version} {build}"]
        upstream.add("flow", version, depends=pinned, track_features="flow-cpu", **shared)
    upstream.add("flow", "0.5", python="3.11", build="cuda_py311_0", depends=["flow-base 0.5 old"])
    upstream.add("flow-base", "0.5", 1, build="old")
    upstream.add("orphan", "1.0", depends=["elsewhere"])
    upstream.add("frames", "1.0", depends=["arrays"])
    upstream.add("tables", "1.0", depends=["arrays >=2.4"])
    upstream.add("vendor", "1.0", 3)
    upstream.add("gated", "1.0", 3, depends=[f"{CONDA_FORGE_GATE} >=3"])
    # As on a partial mirror, the gate lacks most CPUs.
    names = ("x86_64_v2", "x86_64_v3", "haswell", "x86_64_v4")
    gate = [each for each in level_gate(CONDA_FORGE_GATE) if each.build in names]
    gate += [
        Package(CONDA_FORGE_GATE, "1", n, 0, (f"__archspec * {n}",)) for n in ("x86_64", "core2")
    ]
    return upstream.publish(gate)


def installed(prefix):
    """`VERSION BUILD` for each package of an environment, by name."""
    stems = (path.stem.rsplit("-", 2) for path in prefix.glob("conda-meta/*.json"))
    return {name: f"{version} {build}" for name, version, build in stems}
