"""Which CPU is in force, and the record that keeps it."""

import shutil

import pytest

from isaforge.base.errors import IsaforgeError
from isaforge.fit.conda.memory import CpuRecord, Memory
from isaforge.fit.plugin.cpus import cpus_in_force
from isaforge.isa.host import host_cpu
from isaforge.isa.names import named_cpu
from support.programs import DATA

HOST = host_cpu().name


@pytest.mark.parametrize(
    ("recorded", "named", "setting", "variables", "in_force"),
    [
        (None, False, "", {}, [HOST]),
        ("core2", False, "", {}, ["core2"]),
        ("core2", False, "haswell", {}, ["haswell"]),
        ("core2", True, "haswell", {}, ["core2"]),
        ("haswell", True, "core2", {}, ["haswell", "core2"]),
        ("core2", True, "nehalem", {"ISAFORGE_CPU": "haswell"}, ["haswell"]),
        ("core2", True, "", {"ISAFORGE_CPU": " "}, ["core2"]),
        ("core2", True, "", {"CONDA_OVERRIDE_ARCHSPEC": "haswell"}, ["core2"]),
        (None, False, "", {"CONDA_OVERRIDE_ARCHSPEC": "x86_64_v2"}, ["x86_64_v2"]),
        (None, False, "", {"CONDA_OVERRIDE_ARCHSPEC": "zen9"}, ["x86_64"]),
    ],
)
def test_what_outranks_what(monkeypatch, recorded, named, setting, variables, in_force):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    record, _ = cpus_in_force(recorded and CpuRecord((named_cpu(recorded),), named), setting)
    assert [cpu.name for cpu in record.cpus] == in_force


def test_a_record_of_version_1_is_read(tmp_path):
    (tmp_path / "conda-meta").mkdir()
    shutil.copy(DATA / "conda-cpu-record-v1.json", tmp_path / "conda-meta" / "isaforge")
    record = Memory(tmp_path).record
    assert (record.cpus[0].archspec, record.named, record.allowed) == ("core2", True, ("a 1 0",))
    assert "ssse3" in record.cpus[0].features


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"schema": 2}', "newer isaforge"),
        ("", "damaged"),
        ("[]", "damaged"),
        ('{"schema": 1, "cpus": [], "named": true}', "damaged"),
    ],
)
def test_a_record_that_cannot_be_read_is_never_guessed_at(tmp_path, text, message):
    (tmp_path / "conda-meta").mkdir()
    (tmp_path / "conda-meta" / "isaforge").write_text(text)
    with pytest.raises(IsaforgeError, match=message):
        Memory(tmp_path)
