import sys

import pytest

from isaforge import IsaforgeError, Target, review
from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.checks.tags import tag_misfits
from support.packages import pack_wheel

HERE = "cp{}{}".format(*sys.version_info)


def misfits(tag, **target):
    return tag_misfits(WheelName.parse(f"demo-1.0-{tag}.whl"), Target(**target))


@pytest.mark.parametrize(
    "tag",
    [
        "py2.py3-none-any",
        "cp312-cp312-manylinux2014_x86_64",
        "cp39-abi3-manylinux_2_28_x86_64.manylinux_2_17_x86_64",
        "cp312-cp312-linux_x86_64-x86_64_v3",
    ],
)
def test_tags_that_fit(tag):
    assert misfits(tag, python="3.12", glibc="2.17") == []


@pytest.mark.parametrize(
    ("tag", "misfit"),
    [
        ("cp313-cp313-any", "its Python tag cp313 does not fit Python 3.12"),
        ("cp311-cp311-any", "its Python tag cp311 does not fit Python 3.12"),
        ("cp313-abi3-any", "its Python tag cp313 does not fit Python 3.12"),
        ("cp312-cp312t-any", "its ABI tag cp312t does not fit Python 3.12"),
        ("py3-none-manylinux_2_28_x86_64", "its tag needs glibc 2.28, and the target has 2.17"),
        ("py3-none-musllinux_1_2_x86_64", "its platform tag musllinux_1_2_x86_64 does not fit"),
        ("py3-none-manylinux2014_aarch64", "its platform tag manylinux2014_aarch64 does not fit"),
    ],
)
def test_the_tag_that_does_not_fit_is_named(tag, misfit):
    [sentence] = misfits(tag, python="3.12", glibc="2.17")
    assert sentence.startswith(misfit)


def test_a_free_threaded_python_takes_no_abi3_wheel():
    assert misfits("cp39-abi3-any", python="3.14t")
    assert not misfits("cp314-cp314t-any", python="3.14t")


def test_without_a_target_the_tags_are_held_against_this_machine():
    assert misfits(f"{HERE}-{HERE}-manylinux2014_x86_64") == []
    assert (
        "needs glibc 2.999, and this machine has" in misfits("py3-none-manylinux_2_999_x86_64")[0]
    )


def test_only_a_named_target_fails_a_wheel(tmp_path):
    wheel = pack_wheel(tmp_path, {}, tag="cp38-cp38-win_amd64")
    unnamed, named = review([wheel]), review([wheel], Target(python="3.12"))
    assert unnamed.ok
    assert [finding.warning for finding in unnamed.findings] == [True, True]
    assert [finding.warning for finding in named.findings] == [False, True]


@pytest.mark.parametrize("target", [{"python": "312"}, {"python": ""}, {"glibc": "new"}])
def test_a_target_that_is_no_version_is_refused(target):
    with pytest.raises(IsaforgeError, match="version"):
        Target(**target)
