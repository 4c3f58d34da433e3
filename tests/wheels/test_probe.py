import pytest
from iced_x86 import Decoder, Mnemonic, Register

from isaforge.isa import machine_code
from isaforge.isa.cpuid import BITS
from isaforge.isa.features import prerequisites
from isaforge.isa.host import host_cpu
from isaforge.wheels.bundle.probe import Probe
from isaforge.wheels.bundle.probe_library import probe_library
from support.programs import need, run

EVERYTHING = Probe.of(BITS, "linux_x86_64")


def test_the_probe_finds_the_features_that_isaforge_finds_on_the_host():
    answer = int.from_bytes(machine_code.run(EVERYTHING.code(), EVERYTHING.answer_size), "little")
    found = {name for name in BITS if answer & EVERYTHING.mask(name) == EVERYTHING.mask(name)}
    assert {name for name in found if prerequisites(name) <= found} == host_cpu().features


@pytest.mark.parametrize(
    ("platform", "argument"), [("win_amd64", Register.RCX), ("macosx_11_0_x86_64", Register.RDI)]
)
def test_the_probe_keeps_each_systems_calling_convention(platform, argument):
    first, save, *body, restore, last = Decoder(64, Probe.of(BITS, platform).code())
    assert (first.mnemonic, first.op1_register) == (Mnemonic.MOV, argument)
    assert (save.op0_register, restore.op0_register) == (Register.RBX, Register.RBX)
    assert last.mnemonic == Mnemonic.RET
    written = {each.op0_register for each in body if each.mnemonic in (Mnemonic.MOV, Mnemonic.XOR)}
    assert written == {Register.NONE, Register.EAX, Register.ECX}


def test_binutils_find_no_fault_in_the_largest_library(tmp_path):
    library = tmp_path / "probe.so"
    library.write_bytes(probe_library(EVERYTHING))
    shown = run(need("readelf"), "--all", "--wide", library)
    assert shown.stderr == ""
    assert "PyInit_probe" in shown.stdout
    assert " RWE " not in shown.stdout
