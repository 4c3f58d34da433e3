import pytest

from isaforge import IsaforgeError, Target, parse_cpu, review
from support.packages import library, pack_wheel


def wheel(folder, level, **options):
    return pack_wheel(folder, {"core.so": library(folder.parent, level)}, **options)


def regressions(new, old):
    result = review([new], Target(cpu=parse_cpu("v4")), against=[old])
    return [each for each in result.findings if each.check == "regression"]


@pytest.fixture
def new(tmp_path):
    return tmp_path / "new"


@pytest.fixture
def old(tmp_path):
    return tmp_path / "old"


def test_a_release_that_needs_more_fails_with_the_evidence(new, old):
    [finding] = regressions(wheel(new, 3, version="2.0"), wheel(old, 2))
    assert finding.message.startswith("demo 2.0 needs more than demo 1.0: it now requires")
    assert "avx2" in {each.feature for each in finding.evidence}
    assert "popcnt" not in {each.feature for each in finding.evidence}
    assert not finding.warning


@pytest.mark.parametrize("level", [1, 2, 3])
def test_a_release_that_needs_no_more_passes(new, old, level):
    assert regressions(wheel(new, level, version="2.0"), wheel(old, 3)) == []


def test_a_new_variant_beside_the_plain_wheel_is_no_regression(new, old):
    wheel(old, 1)
    plain = wheel(new, 1, version="2.0")
    wheel(new, 3, version="2.0", label="x86_64_v3")
    assert regressions(new, old) == []
    plain.unlink()
    assert len(regressions(new, old)) == 1


def test_an_old_variant_does_not_excuse_the_plain_wheel(new, old):
    wheel(old, 1)
    wheel(old, 3, label="x86_64_v3")
    assert len(regressions(wheel(new, 3, version="2.0"), old)) == 1


def test_packages_are_paired_by_name_and_system(new, old):
    for folder, levels in {old: (3, 1, 1), new: (3, 1, 2)}.items():
        wheel(folder, levels[0], tag="py3-none-musllinux_1_2_x86_64")
        wheel(folder, levels[1])
        wheel(folder, levels[2], name="other")
    wheel(new, 3, name="newcomer")

    findings = {each.message.split()[0]: each.warning for each in regressions(new, old)}

    assert findings == {"newcomer": True, "other": False}


def test_a_comparison_that_could_not_be_made_does_not_pass(new, old):
    wheel(old, 1, name="one")
    wheel(old, 1, name="two")
    with pytest.raises(IsaforgeError, match="no earlier release"):
        regressions(wheel(new, 1), old)
    assert not review([new], against=[old / "absent.whl"]).ok


def test_a_release_that_newly_crashes_on_one_generation_fails(new, old):
    for folder, wide in [(old, "libm_avx2.so"), (new, "libm_avx.so")]:
        builds = {
            "libm.so": library(folder.parent, 1).read_bytes(),
            wide: library(folder.parent, 3),
        }
        pack_wheel(folder, builds)
    [finding] = regressions(new, old)
    assert finding.message == "demo 1.0 crashes on sandybridge, where demo 1.0 ran."
    assert regressions(new, new) == []
