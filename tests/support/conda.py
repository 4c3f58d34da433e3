"""A real conda for the tests to change: a virtual environment over an installed one."""

import json
import os
from pathlib import Path

from support.programs import DOWNLOADS, need, run
from support.solvers import micromamba_create

_SCRIPT = """#!{python}
from conda.cli import main
if __name__ == "__main__":
    raise SystemExit(main())
"""


def conda_release(version):
    """The prefix of a conda from conda-forge, installed once into an ignored folder."""
    prefix = DOWNLOADS / f"conda-{version}"
    if not (prefix / "bin" / "conda").exists():
        spec = "conda" if version == "newest" else f"conda={version}"
        micromamba_create(prefix, [spec], ["conda-forge"])
    return prefix


class Conda:
    def __init__(self, folder, base=None):
        base = base or Path(need("conda")).resolve().parents[1]
        self.root, self.program = folder, folder / "bin" / "conda"
        run(base / "bin/python", "-m", "venv", "--system-site-packages", "--without-pip", folder)
        self.program.write_text(_SCRIPT.format(python=folder / "bin" / "python"))
        self.program.chmod(0o755)
        (self.site,) = {path.resolve() for path in folder.glob("lib/python*/site-packages")}
        self.has_rattler = any(base.glob("conda-meta/conda-rattler-solver-*"))
        self.variables = {
            "HOME": folder,
            "CONDA_PKGS_DIRS": folder / "pkgs",
            "MAMBA_ROOT_PREFIX": folder / "mamba",
            "MAMBA_SSL_VERIFY": os.environ.get("SSL_CERT_FILE", "<system>"),
            "CONDA_REGISTER_ENVS": "false",
            "CONDA_NUMBER_CHANNEL_NOTICES": "0",
            "CONDA_NOTIFY_OUTDATED_CONDA": "false",
            "CONDA_OVERRIDE_CUDA": "",
            "CONDA_ALWAYS_YES": "true",
        }

    def __call__(self, *arguments, status=0, **variables):
        """Run conda. Unless the test breaks it on purpose, the plugin must not give up."""
        result = run(self.program, *arguments, status=status, env=self.variables | variables)
        assert variables.get("BROKEN") or "going on without" not in result.stderr, result.stderr
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)
