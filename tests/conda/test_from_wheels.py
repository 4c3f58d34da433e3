import json

import pytest
from packaging.tags import cpython_tags, parse_tag

from isaforge.base.errors import IsaforgeError
from isaforge.conda.from_wheels.convert import ConversionOptions, convert_wheels
from support.channels import Upstream
from support.packages import library, pack_wheel
from support.programs import HASWELL, emulated, isaforge, isaforge_json, run
from support.solvers import SOLVERS, micromamba_create, would_install

MODULE = """\
import ctypes, pathlib
ctypes.CDLL(str(pathlib.Path(__file__).with_name("libdemo.so")))
def main(): print({origin!r})
"""


def wheel(folder, name="demo", level=1, flags=(), files=None, **options):
    contents = {
        "demo/__init__.py": MODULE.format(origin=name),
        "demo/libdemo.so": library(folder / name, level, flags=flags),
    }
    return pack_wheel(folder, contents | (files or {}), name=name, **options)


@pytest.fixture(scope="module")
def forge(tmp_path_factory):
    upstream = Upstream(tmp_path_factory.mktemp("forge"))
    upstream.pythons("3.11", "3.12")
    for name in ("pytorch", "opt_einsum", "tomli"):
        upstream.add(name, "2")
    return upstream.publish()


def convert(wheels, folder, forge, **options):
    return convert_wheels(wheels, folder, ConversionOptions(channels=(str(forge),), **options))


def depends(conversion):
    return [package.depends for each in conversion.wheels for package in each.packages]


@pytest.fixture(scope="module")
def channel(tmp_path_factory, forge):
    folder = tmp_path_factory.mktemp("wheels")
    extras = {
        "demo-1.0.dist-info/entry_points.txt": "[console_scripts]\nDemo-Run = demo:main [cli]\n",
        "demo-1.0.data/scripts/demo-script": "#!python\nimport demo; demo.main()\n",
        "demo-1.0.data/data/share/demo.txt": "data",
    }
    wheels = [
        wheel(folder, "demo", 3, files=extras),
        wheel(folder, "demo-avx", 2, flags=["-mavx"]),
        wheel(folder, "demo-noavx", 1, version="1.0+noavx"),
    ]
    return convert(wheels, folder / "channel", forge).folder


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_wheel_that_needs_only_avx_reaches_sandy_bridge(channel, forge, solver):
    chosen = would_install(solver, ["demo"], [channel, forge], "sandybridge")
    assert "_avx_" in chosen["demo"].build


@pytest.mark.parametrize(("cpu", "level"), {"zen9": 1, "westmere": 1, "x86_64_v3": 3}.items())
def test_other_cpus_get_the_best_wheel_that_runs(channel, forge, cpu, level):
    assert (
        f"x86_64_v{level}_"
        in would_install("micromamba", ["demo"], [channel, forge], cpu)["demo"].build
    )


def test_an_installed_package_has_its_commands_scripts_and_data(channel, tmp_path):
    micromamba_create(
        tmp_path / "env", ["demo", "python=3.11"], [channel, "conda-forge"], archspec="haswell"
    )
    python = tmp_path / "env" / "bin" / "python"
    for command in ("Demo-Run", "demo-script"):
        script = python.with_name(command)
        assert emulated(HASWELL, python, script).stdout == "demo\n"
        assert str(python) in script.read_text()
        assert script.stat().st_mode & 0o111
    assert (tmp_path / "env" / "share" / "demo.txt").read_text() == "data"
    listed = json.loads(run(python, "-m", "pip", "list", "--format=json", "--verbose").stdout)
    assert next(each for each in listed if each["name"] == "demo")["installer"] == "conda"


def test_the_pin_of_v2_never_gives_a_build_that_needs_avx(tmp_path, forge):
    wheels = [wheel(tmp_path, "demo", 2), wheel(tmp_path, "demo-avx", 2, flags=["-mavx"])]
    assert convert(wheels[1:], tmp_path / "avx", forge).pins == ()
    channels = [convert(wheels, tmp_path / "both", forge).folder, forge]
    chosen = would_install("micromamba", ["demo-x86-64-v2"], channels, "haswell")
    assert chosen["demo"].build == "py3_x86_64_v2_100"


def test_a_folder_for_a_wheel_and_a_file_for_the_channel_are_named(tmp_path, forge):
    with pytest.raises(IsaforgeError, match="is a folder"):
        convert([tmp_path], tmp_path / "out", forge)
    path = wheel(tmp_path)
    with pytest.raises(IsaforgeError, match=r"\.whl is not a folder"):
        convert([path], path / "out", forge)


def test_the_code_decides_the_gate_and_not_the_label(tmp_path, forge):
    conversion = convert([wheel(tmp_path, level=3, label="x86_64_v2")], tmp_path / "out", forge)
    assert "_isaforge-x86-64-level >=3" in depends(conversion)[0]


def test_dependencies_are_mapped_and_the_unmapped_reported(tmp_path, forge):
    requirements = ["torch>=2", "opt-einsum", "rare>=1", "odd", 'docs; extra == "docs"']
    metadata = "".join(f"Requires-Dist: {each}\n" for each in requirements)
    path = wheel(tmp_path, tag="cp311-cp311-manylinux_2_28_x86_64", metadata=metadata)
    command = ["wheel", "to-conda", path, "-c", forge, "-o", tmp_path / "out", "--map", "Odd=even"]
    (converted,) = isaforge_json("to-conda", *command)["wheels"]
    assert converted["packages"][0]["depends"] == [
        "python >=3.11,<3.12.0a0",
        "__glibc >=2.28",
        "pytorch >=2",
        "opt_einsum",
        "even",
    ]
    assert "unmapped dependency: rare>=1" in isaforge(*command).stderr


def test_dependencies_that_differ_by_python_give_a_package_for_each(tmp_path, forge):
    metadata = 'Requires-Python: >=3.10\nRequires-Dist: tomli; python_version < "3.12"\n'
    path = wheel(tmp_path, tag="cp39-abi3-linux_x86_64", metadata=metadata)
    assert depends(convert([path], tmp_path / "out", forge)) == [
        ("python >=3.10,<3.12.0a0", "tomli"),
        ("python >=3.12",),
    ]


@pytest.fixture(scope="module")
def both_threadings(tmp_path_factory):
    """Pythons with and without a GIL, which depend on each other's markers as conda-forge's do."""
    upstream = Upstream(tmp_path_factory.mktemp("threadings"))
    upstream.add("pip", "1")
    for version in ("3.15", "3.16"):
        gil = f"cp{version.replace('.', '')}"
        for abi in (gil, f"{gil}t"):
            upstream.add("python_abi", version, build=f"0_{abi}")
            marker = f"python_abi {version}.* *_{abi}"
            upstream.add("python", f"{version}.0", build=f"0_{abi}", depends=[marker])
        upstream.add("cpython", f"{version}.0", depends=[f"python {version}.*"])
        upstream.add("python-gil", f"{version}.0", depends=[f"python_abi * *_{gil}"])
    return upstream.publish()


@pytest.mark.parametrize("abi", ["cp315", "cp315t", "abi3", "abi3t", "abi3.abi3t"])
def test_a_package_goes_into_the_pythons_that_pip_puts_its_wheel_in(tmp_path, both_threadings, abi):
    tag = f"cp315-{abi}-linux_x86_64"
    channel = convert([wheel(tmp_path, tag=tag)], tmp_path / "out", both_threadings).folder
    for minor, python in [(15, "cp315"), (15, "cp315t"), (16, "cp316"), (16, "cp316t")]:
        for_pip = parse_tag(tag) & set(cpython_tags((3, minor), [python], ["linux_x86_64"]))
        specs, channels = ["demo", f"python=*=*_{python}"], [channel, both_threadings]
        assert bool(would_install("micromamba", specs, channels, "core2")) == bool(for_pip), python


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["libmamba", "micromamba"])
def test_an_abi3_wheel_stays_out_of_conda_forges_free_threaded_python(tmp_path, solver):
    path = wheel(tmp_path, tag="cp39-abi3-linux_x86_64")
    channels = [convert([path], tmp_path / "out", "conda-forge").folder, "conda-forge"]
    assert would_install(solver, ["demo", "python=3.14=*_cp314"], channels, "core2")
    assert not would_install(solver, ["demo", "python=3.14=*_cp314t"], channels, "core2")


def test_a_wheel_converted_earlier_serves_as_a_dependency(tmp_path, forge):
    convert(
        [pack_wheel(tmp_path, {"rare.py": ""}, name="rare", tag="py3-none-any")],
        tmp_path / "out",
        forge,
    )
    path = wheel(tmp_path, metadata="Requires-Dist: rare\n")
    assert "rare" in depends(convert([path], tmp_path / "out", forge))[0]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"name": "other", "level": 3}, "different projects: demo, other"),
        ({"name": "demo-twin"}, "run on the same CPUs"),
        ({"tag": "py3-none-musllinux_1_2_x86_64"}, "none of conda's x86-64 platforms"),
        ({"tag": "pp310-pypy310_pp73-linux_x86_64"}, "is not for CPython 3"),
        ({"name": "demo-bad", "files": {"../outside": ""}}, "outside its folder"),
        (
            {
                "name": "demo-cut",
                "files": {"demo/cut.so": b"\x7fELF\2\1\1" + bytes(9) + b"\3\0>\0"},
            },
            "cannot audit",
        ),
    ],
)
def test_wheels_that_cannot_be_served_are_refused_and_nothing_is_written(
    tmp_path, forge, second, message
):
    with pytest.raises(IsaforgeError, match=message):
        convert([wheel(tmp_path), wheel(tmp_path, **second)], tmp_path / "out", forge)
    assert not (tmp_path / "out").exists()
