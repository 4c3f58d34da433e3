"""A wheel that needs more than its level is a finding, which `--json` reports too."""

import pytest

from support.packages import library, pack_wheel
from support.programs import isaforge_json


@pytest.mark.parametrize("command", [["tag", "--level", "v2"], ["bundle"]])
def test_a_refusal_has_its_document(tmp_path, command):
    files = {"demo/__init__.py": "", "demo/libdemo.so": library(tmp_path, 3)}
    wheel, out = pack_wheel(tmp_path, files, label="x86_64_v2"), tmp_path / "out"
    document = isaforge_json(f"wheel-{command[0]}", "wheel", *command, wheel, "-o", out, status=1)
    assert "needs more than x86-64-v2" in document["refused"]
    assert document["wheels"] == [] and not out.exists()
