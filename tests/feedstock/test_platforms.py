"""Which platforms get levels."""

import pytest

from support.feedstocks import (
    copy_shape,
    level,
    meta_yaml,
    recipe_yaml,
    refusal,
    rendered,
    snapshot,
    write_feedstock,
)
from support.programs import isaforge, isaforge_json

PLATFORMS = ("linux-64", "osx-64", "win-64")


def numbers(folder):
    return [sorted({build.number for build in own}) for own in rendered(folder, *PLATFORMS)]


def test_only_the_named_platforms_get_levels_and_keep_them(tmp_path):
    folder = write_feedstock(tmp_path / "a", {"recipe.yaml": recipe_yaml("script: make")})
    (report,) = isaforge_json("feedstock", "feedstock", folder, "--platforms", "linux_64")[
        "feedstocks"
    ]
    assert report["jobs_added"] == 2
    assert numbers(folder) == [[0, 100, 200], [0], [0]]
    assert not level(folder).written


def test_a_platform_that_loses_its_levels_beats_what_it_published(tmp_path):
    folder = write_feedstock(tmp_path / "a", {"recipe.yaml": recipe_yaml("script: make")})
    level(folder)
    assert level(folder, platforms=("linux-64",), verify=True).edit.jobs_added == -4
    assert numbers(folder) == [[201, 301, 401], [201], [201]]


@pytest.mark.parametrize("shape", ["mpi-fortran", "v1-split"])
def test_adding_platforms_gives_what_one_edit_would_have(shape, tmp_path):
    at_once, in_turn = copy_shape(shape, tmp_path / "a"), copy_shape(shape, tmp_path / "b")
    platforms = tuple(level(at_once).edit.levels)
    assert len(platforms) > 1
    level(in_turn, platforms=platforms[:1])
    level(in_turn, platforms=platforms, verify=shape.startswith("v1"))
    assert snapshot(in_turn) == snapshot(at_once)


def test_a_platform_that_cannot_have_levels_is_refused(tmp_path):
    folder = write_feedstock(tmp_path, {"meta.yaml": meta_yaml("skip: true  # [osx]")})
    assert refusal(folder, platforms=("osx-64",)).message == "osx-64 is not built"
    assert "no compiler" in refusal(folder, platforms=("win-64",)).message
    told = isaforge("feedstock", folder, "--platforms", "osx-arm64", status=2).stderr
    assert "linux-64, osx-64, win-64" in told


def test_levels_written_by_hand_are_not_moved(tmp_path):
    problem = refusal(copy_shape("levelled-table", tmp_path), platforms=("win-64",))
    assert "written by hand" in problem.message


@pytest.mark.parametrize(
    ("word", "skips"),
    [("yes", True), ("TRUE", True), ("'On'", True), ("y", True), ("no", False), ("FALSE", False)],
)
def test_skip_is_read_as_conda_build_reads_it(word, skips, tmp_path):
    folder = write_feedstock(tmp_path, {"meta.yaml": meta_yaml(f"skip: {word}  # [osx]")})
    assert ("osx-64" not in level(folder).edit.levels) == skips
