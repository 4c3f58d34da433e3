"""Published packages whose needs are known. `make bench-corpus` scores many more."""

import pytest

from isaforge.audit.paths import audit_artifact
from isaforge.conda.channels.downloads import fetch_package
from isaforge.conda.channels.opening import open_channels
from isaforge.isa.features import CONDA_FLOOR
from support.programs import pypi_wheel

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def conda_forge():
    (channel,) = open_channels(["conda-forge"], override=True)

    def audit(spec):
        records = channel.records("linux-64", spec.split()[0])
        newest = max((each for each in records if each.matches(spec)), key=lambda r: r.build)
        return audit_artifact(fetch_package(newest))

    return audit


def test_conda_forges_numpy_came_to_need_v2_without_declaring_it(conda_forge):
    older, newer = conda_forge("numpy ==2.3.5 py311*"), conda_forge("numpy ==2.4.6 py311*")
    assert older.claim.features == newer.claim.features == CONDA_FLOOR
    assert not older.beyond_claim
    assert newer.level == 2 and "sse4_1" in newer.beyond_claim


@pytest.mark.parametrize("spec", ["libgcc ==16.2.0", "libabseil ==20250512.1"])
def test_libraries_of_every_environment_raise_no_alarm(conda_forge, spec):
    audit = conda_forge(spec)
    assert audit.requires <= CONDA_FLOOR and "avx" in audit.dispatched


@pytest.mark.parametrize(
    ("name", "version", "feature", "is_required"),
    [
        ("h3ronpy", "0.22.0", "fma", True),
        ("tiledb", "0.36.1", "avx2", True),
        ("ctranslate2", "4.9.4", "sse4_1", True),
        ("cryptography", "51.0.1", "avx", False),
        ("zstandard", "0.26.0", "bmi2", False),
    ],
)
def test_a_feature_that_is_off_the_load_path(name, version, feature, is_required):
    audit = audit_artifact(pypi_wheel(name, version))
    assert feature in (audit.requires if is_required else audit.dispatched)
