import pytest
from packaging.utils import parse_wheel_filename

from isaforge.artifacts.wheel_name import WheelName
from isaforge.base.errors import IsaforgeError

PLAIN = [
    "numpy-2.4.6-cp311-cp311-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl",
    "Foo.Bar_baz-1!2.0+cpu.avx-7b-py2.py3-none-any.whl",
]


@pytest.mark.parametrize("filename", PLAIN)
def test_a_plain_name_is_read_as_packaging_reads_it(filename):
    name, (project, _, _, tags) = WheelName.parse(filename), parse_wheel_filename(filename)
    assert (name.name, name.tags, name.label, str(name)) == (project, tags, None, filename)


@pytest.mark.parametrize("filename", PLAIN)
def test_a_label_is_told_from_a_build_tag(filename):
    plain = WheelName.parse(filename)
    labelled = WheelName.parse(filename.replace(".whl", "-x86_64_v3.whl"))
    assert labelled == plain.with_label("x86_64_v3")
    assert str(labelled.with_label(None)) == filename


@pytest.mark.parametrize(
    "filename",
    [
        "demo.whl",
        "demo-1.0-py3-none-any (1).whl",
        "demo-one-py3-none-any.whl",
        "demo-1.0-py3.-none-any.whl",
        "demo-1.0-py3-none-any-AVX.whl",
        "demo-1.0-py3-none-any.zip",
    ],
)
def test_other_names_are_refused(filename):
    assert WheelName.of(filename) is None
    with pytest.raises(IsaforgeError, match="not the name of a wheel"):
        WheelName.parse(filename)


@pytest.mark.parametrize(
    ("platform", "system"),
    [
        ("manylinux2014_x86_64.manylinux_2_17_x86_64", "linux_x86_64"),
        ("manylinux_2_28_x86_64", "linux_x86_64"),
        ("linux_x86_64", "linux_x86_64"),
        ("musllinux_1_2_x86_64", "musllinux_x86_64"),
        ("macosx_10_12_x86_64", "macosx_x86_64"),
        ("win_amd64", "win_amd64"),
    ],
)
def test_the_system_is_the_platform_without_its_version(platform, system):
    assert WheelName.parse(f"demo-1.0-py3-none-{platform}.whl").system == system


def test_the_variants_file_is_named_after_the_normalised_release():
    name = WheelName.parse("My.Demo-01.0-py3-none-any-null.whl")
    assert name.variants_filename == "my_demo-1.0-variants.json"
