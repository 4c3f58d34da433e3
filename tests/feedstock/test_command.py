from pathlib import Path

import pytest

from support.feedstocks import copy_shape, level, meta_yaml, snapshot, write_feedstock
from support.programs import isaforge, isaforge_json


def feedstock(*arguments, **options):
    return isaforge("feedstock", "--no-verify", *arguments, **options)


def test_check_exits_1_until_the_change_is_made(tmp_path):
    folder = copy_shape("mpi-fortran", tmp_path)
    before = snapshot(folder)
    assert "a change is due" in feedstock("--check", folder, status=1).stdout
    assert snapshot(folder) == before
    assert "conda-smithy rerender" in feedstock(folder).stdout
    assert "up to date" in feedstock("--check", folder).stdout


def test_dropping_a_level_that_was_never_there_says_that_there_are_none(tmp_path):
    folder = copy_shape("inline-go", tmp_path)
    assert "up to date, with no levels" in feedstock("--drop", "2", folder).stdout


def test_diff_prints_only_the_patch_and_writes_nothing(tmp_path):
    folder = copy_shape("v1-levelled", tmp_path)
    before = snapshot(folder)
    result = feedstock("--diff", folder)
    assert result.stdout.startswith("--- a/recipe/recipe.yaml\n")
    assert all(line[0] in " +-@" for line in result.stdout.splitlines())
    assert "v1 depends on the gate" in result.stderr
    assert snapshot(folder) == before


def test_the_patch_of_outputs_that_look_alike_shows_only_what_changes(tmp_path):
    output = "  - name: %s\n    requirements:\n      build:\n        - {{ compiler('c') }}\n"
    outputs = "".join(output % name + "        - make\n" * 5 for name in "abcdefgh")
    write_feedstock(tmp_path, {"meta.yaml": meta_yaml(rest="outputs:\n" + outputs)})
    patch = feedstock("--diff", tmp_path).stdout
    assert [line for line in patch.splitlines() if line.startswith("- ")] == ["-  number: 0"]


def test_many_folders_give_a_table_and_one_refusal_stops_no_other(tmp_path):
    level(copy_shape("inline-go", tmp_path))
    copy_shape("split", tmp_path)
    write_feedstock(tmp_path / "pure", {"meta.yaml": meta_yaml("noarch: python")})
    result = feedstock("missing", "split", "inline-go", "pure", cwd=tmp_path, status=2)
    rows = [" ".join(line.split()) for line in result.stdout.splitlines()[-5:]]
    assert rows == [
        "missing refused",
        "split changed v1, v2, v3 +2",
        "inline-go up to date v1, v2, v3",
        "pure nothing is compiled",
        "Next: run `conda-smithy rerender`",
    ]
    assert "missing: does not exist" in result.stderr


def test_of_many_feedstocks_the_mended_one_is_named_for_a_new_build_number(tmp_path):
    folders = [copy_shape(shape, tmp_path).name for shape in ("inline-go", "v1-levelled")]
    output = feedstock(*folders, cwd=tmp_path).stdout
    assert "raise the build number in v1-levelled/recipe/recipe.yaml, so" in output


def test_json_tells_what_was_mended_and_what_each_output_gets(tmp_path):
    for shape in ("v1-levelled", "v1-split"):
        copy_shape(shape, tmp_path)
    arguments = ["feedstock", "v1-levelled", "v1-split", "missing", "--levels", "v2,v4"]
    old, split, missing = isaforge_json("feedstock", *arguments, cwd=tmp_path, status=2)[
        "feedstocks"
    ]
    assert (old["key"], old["levels"]["osx-64"]) == ("x86_64_microarch_level", [1, 2, 3, 4])
    assert {finding["kind"]: finding["mended"] for finding in old["findings"]} == {
        "track-features": True,
        "numbers": True,
        "gated-v1": True,
        "v4-tests": False,
    }
    assert split["outputs"] == {
        "squeeze-headers": "unchanged",
        "libsqueeze": "compiled",
        "squeeze-cli": "compiled",
        "squeeze": "follows",
        "squeeze-scripts": "held",
    }
    assert [finding["kind"] for finding in split["findings"]] == ["held-at-v1", "v4-tests"]
    assert split["verification"]["jobs"] == ["linux-64", "osx-64", "win-64", "linux-aarch64"]
    assert missing["status"] == "refused"


def test_ci_jobs_are_counted_from_those_that_smithy_wrote(tmp_path):
    jobs = {"linux_64_a": "linux-64", "linux_64_b": "linux-64", "osx_arm64_": "osx-arm64"}
    files = {f"../.ci_support/{n}.yaml": f"target_platform:\n- {p}\n" for n, p in jobs.items()}
    edit = level(write_feedstock(tmp_path, {"meta.yaml": meta_yaml(), **files})).edit
    assert (edit.jobs_added, list(edit.levels)) == (4, ["linux-64"])


def test_an_output_that_ignores_the_level_keeps_the_levels_in_one_job(tmp_path):
    edit = level(copy_shape("split", tmp_path)).edit
    assert (edit.jobs_added, edit.shared_jobs) == (2, ("linux-64",))


@pytest.mark.parametrize(
    ("cwd", "path"), [("", "."), ("", "recipe"), ("", "recipe/meta.yaml"), ("recipe", ".")]
)
def test_the_feedstock_is_found_from_its_recipe(cwd, path, tmp_path, monkeypatch):
    job = {"../.ci_support/linux_64_.yaml": "target_platform:\n- linux-64\n"}
    write_feedstock(tmp_path, {"meta.yaml": meta_yaml(), **job})
    monkeypatch.chdir(tmp_path / cwd)
    assert level(Path(path)).edit.folder.resolve() == tmp_path


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--drop", "1"], "v1 cannot be dropped"),
        (["--levels", "2", "--drop", "2"], "in both"),
        (["--remove", "--drop", "2"], "--remove takes every level out"),
        (["--check", "--rerender"], "--rerender writes"),
        (["--levels", "5"], "unknown level"),
        (["--rerender"], "conda-smithy is not installed"),
    ],
)
def test_a_request_that_cannot_be_met_changes_nothing(arguments, complaint, tmp_path):
    folder = copy_shape("inline-go", tmp_path)
    before = snapshot(folder)
    assert complaint in feedstock(folder, *arguments, env={"PATH": tmp_path}, status=2).stderr
    assert snapshot(folder) == before
