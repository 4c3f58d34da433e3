"""The render before writing catches an edit that is wrong, and says when it could not look."""

from dataclasses import replace

import pytest

from isaforge.base.errors import InvalidInputError
from isaforge.feedstock.edit.changes import Request, edit_feedstock
from isaforge.feedstock.parse.feedstock import open_feedstock
from isaforge.feedstock.verify.rendering import verify
from support.feedstocks import copy_shape, level, meta_yaml, recipe_yaml, write_feedstock
from support.programs import isaforge, need

LINUX_JOB = {"../.ci_support/linux_64_.yaml": "target_platform:\n- linux-64\npython:\n- '3.12'\n"}


def verify_spoiled(folder, right, wrong):
    feedstock = open_feedstock(folder)
    edit = edit_feedstock(feedstock, Request())
    spoiled = [
        replace(c, after=c.after.replace(right.encode(), wrong.encode())) for c in edit.changes
    ]
    assert tuple(spoiled) != edit.changes
    with pytest.raises(InvalidInputError) as refusal:
        verify(feedstock, replace(edit, changes=tuple(spoiled)), None)
    return refusal.value.message


@pytest.mark.parametrize(
    ("shape", "right", "wrong", "complaint"),
    [
        ("v1-gpu", "  - 2  # [x86_64]\n", "", "is not built at v2"),
        ("v1-gpu", "  # [x86_64]", "", "in linux-aarch64 tinyllm is built at v2"),
        ("v1-gpu", "int > 1", "int > 0", "is gated at v1"),
        ("v1-gpu", ">=${{ microarch_level }}", ">=2", "is not gated at v3"),
        ("v1-gpu", "300 *", "0 *", "no higher a build number"),
        ("v1-gpu", "300 *", "100 *", "different levels with one number"),
        ("v1-gpu", "build: 1", "build: 0", "falls from build number"),
        ("v1-gpu", "-%}cpu{%", "-%}v1_cpu{%", "goes from build string"),
        ("v1-gpu", "- cmake\n", "- ninja\n", "other requirements"),
        ("v1-gpu", "-DTESTS=OFF", "", "another script"),
        ("v1-gpu", '"0.5"', '"0.6"', "another package"),
        ("v1-gpu", "  run:\n", "  rum:\n", "no longer renders"),
        (
            "v1-split",
            "script: build-library",
            "script: [export GOAMD64=v1, build-library]",
            "another script",
        ),
        ("v1-split", "ignore_keys", "use_keys", "is built anew at each level"),
        ("v1-split", "      number: ${{ build_number }}\n", "", "squeeze-headers"),
        ("v1-split", "      skip: microarch_offset > 0\n", "", "squeeze-scripts"),
        (
            "split",
            "      skip: true  # [int(microarch_level) > 1]\n",
            "",
            "trees-scripts",
        ),
        (
            "split",
            '{{ "_x86_64_v" ~ microarch_level if microarch_offset else "" }}',
            "",
            "one file name",
        ),
    ],
)
def test_a_wrong_edit_is_refused(shape, right, wrong, complaint, tmp_path):
    folder = copy_shape(shape, tmp_path)
    if not shape.startswith("v1"):
        need("conda-build")
        write_feedstock(folder, LINUX_JOB)  # conda-build takes seconds for each platform
    assert complaint in verify_spoiled(folder, right, wrong)


def test_without_conda_build_it_edits_and_says_that_it_could_not_check(tmp_path):
    write_feedstock(tmp_path, {"meta.yaml": meta_yaml()})
    result = isaforge("feedstock", tmp_path, env={"PATH": tmp_path})
    assert "could not check the edit with conda-build" in result.stdout
    assert "microarch_level" in (tmp_path / "recipe/meta.yaml").read_text()


@pytest.mark.parametrize("shape", ["v1-split", "split"])
def test_a_renderer_that_runs_out_of_time_is_no_check_and_no_refusal(shape, tmp_path):
    if not shape.startswith("v1"):
        need("conda-build")
    feedstock = open_feedstock(copy_shape(shape, tmp_path))
    outcome = verify(feedstock, edit_feedstock(feedstock, Request()), None, seconds=0.01)
    assert (outcome.jobs, outcome.skipped) == ((), "it had not finished after 0.01 seconds")


def test_a_recipe_that_never_rendered_is_edited_unchecked(tmp_path):
    write_feedstock(tmp_path, {"recipe.yaml": recipe_yaml(rest="    - zlib ${{ zlib_pin }}\n")})
    assert "even before the edit" in isaforge("feedstock", tmp_path).stdout


def test_the_pins_of_a_ci_job_are_used(tmp_path):
    files = {
        "recipe.yaml": recipe_yaml(rest="    - zlib ${{ zlib_pin }}.*\n"),
        "../.ci_support/linux_64_.yaml": "target_platform:\n- linux-64\nzlib_pin:\n- '1'\n",
    }
    output = isaforge("feedstock", write_feedstock(tmp_path, files)).stdout
    assert "2 jobs by rattler-build" in output


def test_jinja_that_reaches_into_python_is_run_by_nobody(tmp_path):
    need("conda-build")
    marker = tmp_path / "was-run"
    header = f"{{% set x = cycler.__init__.__globals__.os.mkdir('{marker}') %}}\n"
    write_feedstock(tmp_path, {"meta.yaml": meta_yaml(header=header)})
    assert "has no sandbox" in isaforge("feedstock", tmp_path).stdout
    assert not marker.exists()


def test_levels_that_the_recipe_skips_on_arm_are_not_taken_for_builds(tmp_path):
    build = "number: ${{ microarch_level }}\nskip: microarch_level > 1 and not x86_64"
    files = {"recipe.yaml": recipe_yaml(build), "variants.yaml": "microarch_level:\n- 1\n- 3\n"}
    assert "linux-aarch64" in level(write_feedstock(tmp_path, files), verify=True).verification.jobs


def test_a_render_that_builds_nothing_is_no_check(tmp_path):
    recipe = recipe_yaml("skip: cuda_compiler_version == 'None'")
    output = isaforge("feedstock", write_feedstock(tmp_path, {"recipe.yaml": recipe})).stdout
    assert "linux-64 builds nothing" in output
