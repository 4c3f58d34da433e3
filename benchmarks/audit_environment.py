"""The audit of a PyTorch environment, beside the cold `conda create` that made it."""

import sys
import tempfile
from pathlib import Path

from measure import hold, measure, show, side_by_side

PACKAGES = ["python=3.11", "pytorch-cpu", "numba", "xgboost", "lightgbm", "onnxruntime"]


def main():
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch, "env")
        create = [
            "conda",
            "create",
            "-qy",
            "-p",
            prefix,
            "--override-channels",
            "-c",
            "conda-forge",
        ]
        empty_cache = {"CONDA_PKGS_DIRS": Path(scratch, "pkgs"), "CONDA_REGISTER_ENVS": "false"}
        variables = empty_cache | {"CONDA_OVERRIDE_ARCHSPEC": "x86_64_v2"}
        costs = {"conda create": measure([*create, *PACKAGES], env=variables)}

        def audit(*options, cache=None):
            command = [sys.executable, "-m", "isaforge", "audit", prefix, *options]
            env = {"XDG_CACHE_HOME": cache or tempfile.mkdtemp(dir=scratch)}
            return measure(command, env=env, statuses=[0] if options else [0, 1])

        kept = Path(scratch, "kept")
        costs["audit, for every CPU"] = audit()
        costs["audit --cpu nehalem"] = audit("--cpu", "nehalem", cache=kept)
        repeat = {"the same again": lambda: audit("--cpu", "nehalem", cache=kept)}
        costs |= side_by_side(repeat, rounds=3)

    show(costs)
    targets = {
        "audit, for every CPU": 1 / 2,
        "audit --cpu nehalem": 1 / 2,
        "the same again": 1 / 20,
    }
    unit = costs["conda create"].seconds
    met = [
        hold(f"{name}, in units of conda create", costs[name].seconds / unit, target)
        for name, target in targets.items()
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
