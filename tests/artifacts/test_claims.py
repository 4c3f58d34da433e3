import pytest
from rattler import Version, VersionSpec

from isaforge.artifacts.claims import conda_claim, wheel_claim
from isaforge.isa.features import level_features


def test_a_package_that_declares_nothing_claims_conda_forges_floor():
    claim = conda_claim(["python >=3.11", "libgcc >=14"])
    assert (claim.features, claim.level, claim.source) == ({"sse3", "cx16"}, 1, "floor")


@pytest.mark.parametrize("gate", ["_isaforge-x86-64-level", "_x86_64-microarch-level"])
@pytest.mark.parametrize(
    "version", [">=3", ">2", "3.*", "==2", ">=2,<4", ">=4|2", "*", "<3", ">=3.0", ">=2.5", "!=1"]
)
def test_a_gate_claims_the_lowest_level_that_a_solver_admits(gate, version):
    lowest = next(n for n in (1, 2, 3, 4) if VersionSpec(version).matches(Version(str(n))))
    assert conda_claim([f"{gate} {version}"]).level == lowest


@pytest.mark.parametrize(
    "dependency",
    [
        "_x86_64-microarch-level>=3",
        "_x86_64-microarch-level >= 3",
        "_x86_64-microarch-level 3 *_haswell",
        "_x86_64-microarch-level=3=2_zen2",
        "conda-forge::_x86_64-microarch-level >=3",
        "_x86_64-microarch-level[version='>=3']",
        "__archspec 1.* x86_64_v3",
        "__archspec 1=haswell",
        "__archspec * zen[23]",
        "__archspec 1.* ^(x86_64_v3|haswell|icelake)$",
        "__archspec=1=^zen[23]$",
        "__archspec * ^(?=.*well).*$",
        '__archspec[build="x86_64_v3"]',
        "__archspec[build=haswell]",
        "__archspec [version='1.*', build='^(zen[2-9]{1,2}|haswell)$']",
        "__archspec 1.*[build='zen*']",
    ],
)
def test_every_spelling_of_a_dependency_is_read(dependency):
    assert conda_claim([dependency]).level == 3


@pytest.mark.parametrize(
    "dependency",
    [
        "__archspec * ^(core2|haswell)$",
        "__archspec * ^(haswell$",
        "__archspec[version='1.*']",
        "_x86_64-microarch-level[version='>=3', when='__linux']",
    ],
)
def test_a_dependency_that_may_admit_an_old_cpu_claims_no_level(dependency):
    assert conda_claim([dependency]).level == 1


def test_a_feature_gate_claims_its_feature_and_no_level_above():
    claim = conda_claim(["_isaforge-x86-64-level >=2", "_isaforge-x86-64-feature-avx"])
    assert claim.features == level_features(2) | {"avx"}
    assert claim.exceeded_by({"avx", "avx2", "aes"}) == {"avx2"}


@pytest.mark.parametrize(
    ("label", "properties", "level"),
    [
        (None, None, 1),
        ("null", {}, 1),
        ("cu128", {"nvidia": {"cuda": ["12.8"]}}, 1),
        ("v3", None, 1),
        ("x86_64_v3", None, 3),
        ("fast", {"x86_64": {"level": ["v3"]}}, 3),
        ("fast", {"x86_64": {"level": ["v3", "v2"]}}, 2),
        ("x86_64_v3", {"x86_64": {"level": ["v2"]}}, 2),
        ("x86_64_v2", {"x86_64": {"level": ["v3"]}}, 2),
    ],
)
def test_a_wheel_claims_the_lower_of_its_label_and_its_properties(label, properties, level):
    assert wheel_claim(label, properties).features == level_features(level)


def test_single_features_among_the_properties_are_claimed():
    claim = wheel_claim("avx", {"x86_64": {"level": ["v2"], "avx": ["on"]}})
    assert claim.features == level_features(2) | {"avx"}
