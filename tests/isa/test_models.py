import re

import pytest

from isaforge import IsaforgeError, parse_cpu
from isaforge.isa.cpuid import BITS
from isaforge.isa.features import feature_named, level_features
from isaforge.isa.models import MODELS
from support.compile import compile_case
from support.programs import emulated, isaforge, need, run

LEAVES = sorted({bit[:2] for bit in BITS.values()})


def defined_by_qemu(model, program):
    """What a guest sees, and what QEMU warns that it cannot emulate."""
    result = emulated(model, program, *(number for leaf in LEAVES for number in leaf))
    answers = dict(zip(LEAVES, map(str.split, result.stdout.splitlines()), strict=True))
    seen = {name for name, b in BITS.items() if int(answers[b[:2]][b.register]) >> b.position & 1}
    return seen | set(map(feature_named, re.findall(r"E[A-D]X\.(\S+)", result.stderr)))


def test_each_model_is_what_qemu_defines(tmp_path):
    program = compile_case(tmp_path, "print_cpuid.c", name="program")
    listed = run(need("qemu-x86_64"), "-cpu", "help", status=None).stdout
    versions = [name for name in re.findall(r"x86 (\S+-v\d)", listed) if name[:-3] in MODELS]
    assert len(versions) > 50
    for name in versions:
        ours, theirs = parse_cpu(name).features, defined_by_qemu(name, program)
        assert ours <= theirs, name
        assert theirs & level_features(4) <= ours, name


@pytest.mark.parametrize(
    ("name", "same_as"),
    [
        ("kvm64", "v1+sse3+cx16"),
        ("QEMU64", "v1+sse3+cx16+lahf_lm"),
        ("x86-64-v2-AES", "v2+aes"),
        ("v2+aes-aes", "v2"),
        ("cpu: x86-64-v2-AES,flags=+pcid;+spec-ctrl;+avx", "v2+aes+avx"),
        ("cputype=kvm64,hidden=1,flags=+aes", "v1+sse3+cx16+aes"),
        ("Haswell-noTSX-IBRS,avx2=off", "haswell-avx2"),
        ("qemu64,-pni,-cx16,-lahf-lm", "v1"),
        ("Opteron_G1+ssse3", "v1+ssse3"),
    ],
)
def test_a_model_is_named_as_its_hypervisor_names_it(name, same_as):
    assert parse_cpu(name).features == parse_cpu(same_as).features


def test_a_hypervisors_default_is_said_to_hide_features():
    assert "set its CPU type to `host`" in isaforge("cpu", "kvm64").stdout
    assert not parse_cpu("core2duo").may_hide_features


def test_a_mistyped_model_or_switch_is_named():
    with pytest.raises(IsaforgeError) as refusal:
        parse_cpu("kvm46")
    assert "did you mean kvm64?" in refusal.value.remedy
    with pytest.raises(IsaforgeError, match="unknown feature 'avz'"):
        parse_cpu("kvm64,+avz")
