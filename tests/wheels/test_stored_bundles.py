"""A bundle stays on an index for good, so every later isaforge must understand it.

The wheels under `data/bundle-v1` are the bundle, whole and split, of `level_wheel` at v1 and v3,
in version 1 of the format. They are never made again: a new version gets a folder of its own.
"""

import shutil
import sys

import pytest

from isaforge import Target, parse_cpu, review
from isaforge.base.errors import IsaforgeError
from isaforge.wheels.bundle import BundleOptions, bundle_wheels
from isaforge.wheels.choose import choose_wheel
from isaforge.wheels.interpreter import find_interpreter
from support.extensions import TAG, Environment, contents, level_wheel
from support.programs import DATA, HASWELL, TRUE_V1

STORED = DATA / "bundle-v1"
NAME = f"stored-1.0-{TAG}.whl"
either_form = pytest.mark.parametrize("form", ["whole", "split"])


@either_form
def test_it_is_audited_and_loads_beside_a_new_bundle(tmp_path, form):
    (new,) = bundle_wheels([level_wheel(tmp_path, n) for n in (1, 3)], tmp_path / "dist").wheels
    environment = Environment(tmp_path / "environment")
    environment.uv("install", "--no-cache", "--no-index", new, *(STORED / form).iterdir())

    code = "import stored, demo; print(stored.level(), demo.level())"
    assert environment.output(code, model=TRUE_V1) == "1 1"
    assert environment.output(code, model=HASWELL) == "3 3"
    result = review([environment.folder], Target(cpu=parse_cpu("v1")))
    assert not result.findings
    builds = [b for each in result.artifacts if "stored" in (each.name or "") for b in each.builds]
    assert {build.level for build in builds if "avx" in build.requires} == {3}


@either_form
def test_wheel_install_knows_which_build_it_would_load(form):
    python, folder = find_interpreter(sys.executable), str(STORED / form)
    choices = [choose_wheel("stored", folder, parse_cpu(cpu), python) for cpu in ("v2", "v3")]
    assert [choice.chosen.level for choice in choices] == [1, 3]


@either_form
def test_it_is_known_for_a_bundle_and_a_new_one_has_the_same_layout(tmp_path, form):
    with pytest.raises(IsaforgeError, match="is a bundle already"):
        bundle_wheels([STORED / form / NAME], tmp_path / "again")

    folder = shutil.copytree(STORED / form, tmp_path / "dist")
    wheels = [level_wheel(tmp_path, level, name="stored") for level in (1, 3)]
    written = bundle_wheels(wheels, folder, BundleOptions(split=form == "split")).wheels
    old = {wheel.name: list(contents(wheel)) for wheel in (STORED / form).iterdir()}
    assert {wheel.name: list(contents(wheel)) for wheel in written} == old
