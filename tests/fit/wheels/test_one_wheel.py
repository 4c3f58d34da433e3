"""`wheel install`, and the dependencies that it brings."""

import pytest

from support.extensions import Environment, level_wheel
from support.programs import validated
from support.server import serving
from support.wheel_index import command


@pytest.fixture
def venv(tmp_path):
    return Environment(tmp_path / "env")


def install(venv, name, source, *options, status=0):
    arguments = name, "--from", source, "--python", venv.folder, "--cpu", "nehalem", "--json"
    result = command("wheel", "install", *arguments, *options, status=status)
    return result.stderr if status == 2 else validated("wheel-install", result.stdout)


def test_dependencies_are_held_back_and_a_runtime_for_old_cpus_is_added(lab, venv, tmp_path):
    metadata = "Requires-Dist: frames\nRequires-Dist: polars\n"
    level_wheel(tmp_path / "wheels", 1, metadata=metadata)
    document = install(venv, "demo", tmp_path / "wheels")
    assert {each["runs"] for each in document["dependencies"]} == {"yes"}
    assert venv.output("import arrays, _polars_runtime_compat; print(arrays.version)") == "1.2.0"


def test_a_wheel_whose_dependency_cannot_run_gives_way_to_an_older_one_or_to_none(
    lab, venv, tmp_path
):
    level_wheel(tmp_path / "wheels", 1, version="2.0", metadata="Requires-Dist: modern\n")
    document = install(venv, "demo", tmp_path / "wheels", status=1)
    assert "modern 2.0 requires" in document["passed_over"][0]["reason"]
    assert not list(venv.site.iterdir())
    level_wheel(tmp_path / "wheels", 1, version="1.0")
    assert install(venv, "demo", tmp_path / "wheels", "--dry-run")["chosen"]["version"] == "1.0"
    alone = install(venv, "demo", tmp_path / "wheels", "--dry-run", "--", "--no-deps")
    assert alone["chosen"]["version"] == "2.0"


def test_a_missing_dependency_is_named(lab, venv, tmp_path):
    level_wheel(tmp_path / "wheels", 1, metadata="Requires-Dist: plain\n")
    assert "plain was not found" in install(
        venv, "demo", tmp_path / "wheels", "--", "--no-index", status=2
    )


def test_a_release_far_back_is_found_by_the_search(index, venv):
    for minor in range(12):
        index.add("demo", f"1.{minor}", 3 if minor > 4 else 1)
    with serving(index.folder) as server:
        assert install(venv, "demo", server.url, "--dry-run")["chosen"]["version"] == "1.4"


def test_pip_is_handed_no_variant_marker(lab, venv, tmp_path):
    metadata = (
        'Requires-Dist: plain; "x86_64 :: level :: v2" in variant_properties\n'
        "Requires-Dist: modern; variant_label != 'x86_64_v2' or 'nvidia' in variant_namespaces\n"
    )
    level_wheel(tmp_path / "wheels", 2, metadata=metadata)
    install(venv, "demo", tmp_path / "wheels")
    assert sorted(each.name for each in venv.site.glob("*.dist-info")) == [
        "demo-1.0.dist-info",
        "plain-1.0.dist-info",
    ]
