import pytest
import rattler
from packaging.specifiers import SpecifierSet

from isaforge.conda.from_wheels.requirements import map_requirements


@pytest.mark.parametrize(
    ("requirement", "spec"),
    [
        ("NumPy", "numpy"),
        ("numpy<2,>=1.26", "numpy >=1.26,<2a0"),
        ("torch (==2.1.0+cpu)", "pytorch ==2.1.0"),
        ("typing-extensions~=4.5", "typing_extensions >=4.5,4.*"),
        ("ruamel.yaml==0.18.*", "ruamel.yaml 0.18.*"),
        ('tomli; python_version < "3.12"', "tomli"),
    ],
)
def test_a_requirement_becomes_a_spec(requirement, spec):
    assert map_requirements([requirement], "3.11").specs == (spec,)


def test_requirements_of_other_systems_and_of_extras_are_left_out():
    others = ['a; sys_platform == "win32"', 'b; python_version < "3.9"', 'c; extra == "all"']
    mapped = map_requirements(others, "3.11")
    assert (mapped.specs, mapped.unmapped) == ((), ())


def test_the_channels_decide_the_spelling_and_what_is_unmapped():
    wanted = ["opt-einsum>=2", "rare>=1", "x @ https://example.org/x.whl", "dask[array]", "=bad"]
    mapped = map_requirements(wanted, "3.11", known={"opt_einsum", "dask-core"}.__contains__)
    assert mapped.specs == ("opt_einsum >=2", "dask-core")
    assert [each.partition(":")[0] for each in mapped.unmapped] == [
        "rare>=1",
        "x",
        "dask[array]",
        "=bad",
    ]


SPECIFIERS = (
    "~=3.10 ~=3.10.2 >=3.9,!=3.11.* ==3.11.* <3.12 <2 <2.0.0 <1.4.5a4 <=2 <10 ~=1.4.post1 "
    "~=1.4.5a4 ~=1.4.dev1 ~=1!1.4 >=v1.4 >=1.4-1 ==2.0.0.RC1 !=1.5+cpu ===1.5 >1.5 <1.4.post2"
)
VERSIONS = (
    "1.3 1.4 1.4.post1 1.4.post2 1.4.5a3 1.4.5a4 1.4.5 1.5 1.99 2.0.0.dev0 2.0.0rc1 2.0.0 2.0.1 "
    "3.9.0 3.10.1 3.10.5 3.11.4 3.12rc1 3.12.0a1 3.12.0 4.0 10rc1 1!1.5 1!2.0"
)


@pytest.mark.parametrize("specifier", SPECIFIERS.split())
def test_conda_reads_a_version_range_as_pip_does(specifier):
    (spec,) = map_requirements([f"x{specifier}"], "3.11").specs
    in_conda = rattler.VersionSpec(spec.removeprefix("x").strip() or "*")
    admitted = [
        version for version in VERSIONS.split() if in_conda.matches(rattler.Version(version))
    ]
    assert admitted == list(SpecifierSet(specifier).filter(VERSIONS.split(), prereleases=True))
