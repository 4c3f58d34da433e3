import sys

import pytest

import isaforge
from support.packages import library, pack_wheel
from support.programs import ROOT, run

PROMISED = """
    Accepted ArtifactAudit BinaryAudit Claim Cpu Evidence Finding GateError GateResult
    IsaforgeError LevelCheck LevelError Progress Review Target Unreadable
    audit_artifact audit_paths check_gate check_level parse_cpu review runs_on
"""
ALIASES = {"GateError": "LevelError", "GateResult": "LevelCheck", "check_gate": "check_level"}


def test_the_public_names_are_those_promised():
    assert isaforge.__all__ == PROMISED.split()
    assert [getattr(isaforge, name).__name__ for name in isaforge.__all__] == [
        ALIASES.get(name, name) for name in PROMISED.split()
    ]
    assert set(isaforge.__all__) <= set(dir(isaforge))
    with pytest.raises(AttributeError):
        isaforge.audit_wheel  # noqa: B018


def test_a_lone_string_is_one_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    library(tmp_path / "dist", 3)
    assert [audit.path for audit in isaforge.audit_paths("dist")] == ["dist"]
    assert isaforge.review("dist", against="dist").unreadable == ()


@pytest.mark.parametrize("gpu", [8.6, "8.6", 8])
def test_a_gpu_that_would_be_misread_is_refused(gpu):
    with pytest.raises(isaforge.IsaforgeError, match="not a compute capability"):
        isaforge.Target(gpu=gpu)


def test_importing_the_package_imports_none_of_its_modules():
    script = "import sys, isaforge; print([m for m in sys.modules if m.startswith('isaforge')])"
    assert run(sys.executable, "-c", script).stdout == "['isaforge']\n"


def test_every_public_name_is_in_the_manual():
    page = (ROOT / "docs/python-api.md").read_text()
    assert [name for name in isaforge.__all__ if f"`{name}" not in page] == []


def test_the_manuals_examples_run_and_print_nothing_of_their_own(tmp_path):
    wheel = pack_wheel(tmp_path / "dist", {"core.so": library(tmp_path, 3)})
    blocks = (ROOT / "docs/python-api.md").read_text().split("```python\n")[1:]
    script = "\n".join(block.partition("```")[0] for block in blocks)

    result = run(sys.executable, "-c", script, cwd=tmp_path)

    assert wheel.name in script
    assert "demo 1.0 will not run on nehalem" in result.stdout
    assert "needs more than x86-64-v2" in result.stdout
    assert result.stderr == ""
