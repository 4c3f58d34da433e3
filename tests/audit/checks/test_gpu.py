import pytest

from isaforge import IsaforgeError, Target, review
from isaforge.audit.checks.gpu import parse_capability, runs_on_gpu
from isaforge.binary.cuda import CudaTarget, CudaTargets
from support.cuda import cuda_library
from support.packages import pack_wheel
from support.programs import isaforge, isaforge_json


@pytest.fixture(scope="module")
def ampere(tmp_path_factory):
    return cuda_library(tmp_path_factory.mktemp("ampere"), "sm_80", "compute_90")


@pytest.fixture(scope="module")
def hopper(tmp_path_factory):
    return cuda_library(tmp_path_factory.mktemp("hopper"), "sm_90a")


@pytest.mark.parametrize(
    ("target", "cards"),
    [
        (CudaTarget("sass", 35), [35, 37]),
        (CudaTarget("sass", 86), [86, 89]),
        (CudaTarget("ptx", 86), [86, 89, 90, 100, 103, 120]),
        (CudaTarget("sass", 100, "a"), [100]),
        (CudaTarget("ptx", 90, "a"), [90]),
        (CudaTarget("sass", 100, "f"), [100, 103]),
        (CudaTarget("ptx", 100, "f"), [100, 103]),
    ],
    ids=str,
)
def test_nvidias_compatibility_rules(target, cards):
    every_card = [30, 35, 37, 50, 80, 86, 89, 90, 100, 103, 120]
    assert [card for card in every_card if runs_on_gpu(CudaTargets((target,)), card)] == cards


def test_a_capability_is_read_as_people_write_it():
    spellings = ["3.0", "8.6", "86", "sm_86", "8,6", "12.0", "sm_90a", " 10.3\n"]
    assert list(map(parse_capability, spellings)) == [30, 86, 86, 86, 86, 120, 90, 103]


@pytest.mark.parametrize("text", ["", "8", "12", "RTX 3090", "8.6.1"])
def test_what_is_no_capability_is_refused(text):
    with pytest.raises(IsaforgeError, match="not a compute capability"):
        parse_capability(text)


def test_a_card_that_is_too_old_is_a_finding(ampere):
    document = isaforge_json("audit", "audit", ampere, "--gpu", "3.0", status=1)
    [binary] = document["artifacts"][0]["binaries"]
    assert (binary["cuda"]["sass"], binary["cuda"]["ptx"]) == ([80], [90])
    assert "will not run on a GPU of compute capability 3.0" in document["findings"][0]["message"]


def test_a_card_that_only_ptx_serves_is_told_so(ampere):
    shown = isaforge("audit", ampere, "--gpu", "12.0").stdout
    assert "sm_80" in shown
    assert "12.0 runs it, once the driver has compiled PTX" in shown


def test_one_library_that_fits_does_not_vouch_for_another(tmp_path, ampere, hopper):
    wheel = pack_wheel(tmp_path, {"libcore.so": ampere, "libattention.so": hopper})
    [finding] = review([wheel], Target(gpu=86)).findings
    assert finding.message.startswith("Part of demo 1.0 will not run")
    assert "libattention.so holds only sm_90a" in finding.message
    assert review([wheel], Target(gpu=90)).findings == ()


def test_a_release_that_drops_a_card_needs_more_than_the_one_before(ampere, hopper):
    [finding] = review([hopper], against=[ampere]).findings
    assert "no longer runs on GPUs of compute capability 8.0" in finding.message
    assert review([ampere], against=[hopper]).ok
