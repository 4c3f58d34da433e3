"""Running isaforge and the real tools that it is held against."""

import json
import os
import shutil
import subprocess
import sys
from importlib import resources
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
TOOLS = ROOT / ".tools"
DOWNLOADS = ROOT / ".cache" / "downloads"

# QEMU's models, chosen here and not by the code under test.
TRUE_V1 = "qemu64,-pni,-cx16,-lahf-lm"
HASWELL = "Haswell-noTSX"


def need(name):
    """The path of a program. Without it the test skips, except in CI, where it fails."""
    found = shutil.which(name, path=os.pathsep.join([str(TOOLS / "bin"), os.environ["PATH"]]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def run(*command, status=0, env=None, **options):
    """Run a command with `env` added. It must end with `status`, unless that is None."""
    result = subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        **{"capture_output": True, "text": True, "errors": "replace", **options},
    )
    assert status is None or result.returncode == status, (
        f"{command} ended with {result.returncode}\n{result.stdout}\n{result.stderr}"
    )
    return result


def emulated(model, *command, **options):
    """Run a program on one of QEMU's CPU models."""
    return run(need("qemu-x86_64"), "-cpu", model, *command, **options)


def isaforge(*arguments, **options):
    """Run the command line as a user does. A crash fails the test, whatever its status."""
    result = run(sys.executable, "-m", "isaforge", *arguments, **options)
    assert "this is a bug in isaforge" not in result.stderr, result.stderr
    return result


def isaforge_json(schema, *arguments, **options):
    """Run a command with --json, and hold its output to the named schema."""
    return validated(schema, isaforge(*arguments, "--json", **options).stdout)


def validated(schema, text):
    document = json.loads(text)
    shipped = resources.files("isaforge.report") / "schemas" / f"{schema}.json"
    jsonschema.validate(document, json.loads(shipped.read_text()))
    return document


def pypi_wheel(name, version, *pip_options):
    """A published wheel, downloaded once into an ignored folder."""
    folder = DOWNLOADS / "-".join([name, version, *pip_options])
    if not any(folder.glob("*.whl")):
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary", ":all:"]
        run(*pip, "--dest", folder, *pip_options, f"{name}=={version}")
    return next(folder.glob("*.whl"))
