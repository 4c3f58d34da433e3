"""A shape that cannot be edited safely is named, and nothing is written."""

import resource
from contextlib import contextmanager

import pytest

from isaforge.base.progress import Progress
from isaforge.feedstock import update
from isaforge.feedstock.edit.changes import Request
from support.feedstocks import copy_shape, level, meta_yaml, recipe_yaml, refusal, write_feedstock

PARTNER = "    - x86_64-microarch-level {{ microarch_level }}\n"
SPLIT = """\
package:
  name: split
  version: "1"
build:
  number: 0
outputs:
  - name: lib
    requirements:
      build:
        - {{ compiler('c') }}
"""

# The file at fault comes first. Then the text of the line, and words of the reason.
CASES = {
    "number from the environment": (
        {"meta.yaml": meta_yaml("number: {{ environ.get('N', 0) }}")},
        "number:",
        "cannot tell",
    ),
    "number in pieces": ({"meta.yaml": meta_yaml("number: 1{{ 0 }}")}, "number:", "of this form"),
    "flow list": ({"meta.yaml": meta_yaml(rest="  run: [zlib]\n")}, "run:", "cannot add to run"),
    "flow mapping": (
        {"recipe.yaml": recipe_yaml().replace("build:\n  number: 0", "build: {number: 0}")},
        "build: {",
        "cannot see through",
    ),
    "config in braces": (
        {"conda_build_config.yaml": "{}\n", "meta.yaml": meta_yaml()},
        "{}",
        "in braces",
    ),
    "merge conflict": (
        {"meta.yaml": meta_yaml(rest="<<<<<<< HEAD\n    - a\n=======\n    - b\n>>>>>>> main\n")},
        "<<<<<<<",
        "merge conflict",
    ),
    "carriage returns alone": (
        {"meta.yaml": meta_yaml().replace("\n", "\r")},
        "package:",
        "carriage return",
    ),
    "anchor": (
        {"meta.yaml": meta_yaml(rest="  run: &needs\n    - zlib\n")},
        "run: &needs",
        "cannot add to run",
    ),
    "alias": (
        {"meta.yaml": SPLIT + "  - name: other\n    requirements: *same\n"},
        "*same",
        "cannot see through",
    ),
    "key in a Jinja block": (
        {"meta.yaml": meta_yaml(rest="{% if gpu %}\n  run:\n    - cuda\n{% endif %}\n")},
        "run:",
        "only in some variants",
    ),
    "key twice": (
        {"meta.yaml": meta_yaml(rest="  run:  # [win]\n    - a  # [win]\n  run:  # [unix]\n")},
        "run:  # [unix]",
        "twice",
    ),
    "noarch at times": (
        {"meta.yaml": meta_yaml("number: 0\nnoarch: python  # [pure]")},
        "noarch:",
        "noarch in some variants",
    ),
    "string that a pin matches to its end": (
        {"meta.yaml": meta_yaml("number: 0\nstring: cpu\nrun_exports:\n  - demo * *cpu")},
        "string:",
        "this build string",
    ),
    "pin by number on an unlevelled output": (
        {
            "meta.yaml": SPLIT
            + "      run:\n        - data 1 *_{{ PKG_BUILDNUM }}\n  - name: data\n"
        },
        "data 1",
        "gets no levels",
    ),
    "fixed level": (
        {"meta.yaml": meta_yaml(rest="    - x86_64-microarch-level 3\n")},
        "level 3",
        "no variant key",
    ),
    "zipped key": (
        {
            "conda_build_config.yaml": "microarch_level:\n  - 1\n  - 3\nsimd:\n  - sse\n  - avx\n"
            "zip_keys:\n  - - simd\n    - microarch_level\n",
            "meta.yaml": meta_yaml(rest=PARTNER),
        },
        "- microarch_level",
        "zipped",
    ),
    "unreadable level": (
        {
            "conda_build_config.yaml": "microarch_level:\n  - 1\n  - fast\n",
            "meta.yaml": meta_yaml(),
        },
        "fast",
        "cannot read the levels",
    ),
    "Rust built by a Python script": (
        {"recipe.yaml": recipe_yaml("script:\n  file: make.py", language="rust"), "make.py": ""},
        "make.py",
        "cannot add compiler flags",
    ),
    "feature that weighs more than the level": (
        {
            "recipe.yaml": recipe_yaml(
                "variant:\n  down_prioritize_variant: ${{ gpu + 3 - microarch_level }}"
            ),
            "variants.yaml": "microarch_level:\n  - 1\n  - 3\n",
        },
        "down_prioritize",
        "tracked features",
    ),
    "feature for other builds too": (
        {
            "meta.yaml": meta_yaml(
                "track_features:\n  - slow  # [not gpu or microarch_level == 1]"
            ),
            "conda_build_config.yaml": "microarch_level:\n  - 1\n  - 3\n",
        },
        "slow",
        "tracked features",
    ),
    "activation spelled out for one level": (
        {
            "meta.yaml": meta_yaml(
                rest="    - x86_64-microarch-level 3  # [microarch_level == 3]\n"
            ),
            "conda_build_config.yaml": "microarch_level:\n  - 1\n  - 3\n",
        },
        "level 3",
        "v2 would get no flags",
    ),
    "include": ({"meta.yaml": meta_yaml(rest="{% include 'more' %}\n")}, "include", "another file"),
    "broken Jinja": ({"meta.yaml": meta_yaml("number: {{ 1 + }}")}, "number:", "not valid Jinja"),
    "broken YAML": ({"recipe.yaml": recipe_yaml("number: a: b")}, "number:", "not valid YAML"),
    "tab": ({"meta.yaml": meta_yaml(rest="\trun:\n")}, "\trun", "tab"),
}


@pytest.mark.parametrize(("files", "line", "reason"), CASES.values(), ids=CASES)
def test_the_line_the_reason_and_the_edit_are_named(files, line, reason, tmp_path):
    problem = refusal(write_feedstock(tmp_path, files))
    name, text = next(iter(files.items()))
    assert problem.file == str(tmp_path / "recipe" / name)
    assert line in text.split("\n")[problem.line - 1]
    assert reason in problem.message
    assert problem.remedy


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "no package section"),
        (b"<html>Not found</html>", "no package section"),
        (meta_yaml().encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_that_is_no_recipe_is_refused(content, reason, tmp_path):
    (tmp_path / "meta.yaml").write_bytes(content)
    assert reason in refusal(tmp_path).message


def test_of_two_recipes_the_one_that_ci_builds_is_edited(tmp_path):
    write_feedstock(tmp_path, {"meta.yaml": meta_yaml(), "recipe.yaml": recipe_yaml()})
    assert "both" in refusal(tmp_path).message
    (tmp_path / "conda-forge.yml").write_text("conda_build_tool: rattler-build\n")
    assert level(tmp_path).edit.recipe.name == "recipe.yaml"


def test_no_file_changes_if_one_cannot_be_written(tmp_path):
    folder = copy_shape("mpi-fortran", tmp_path)
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    with (folder / "recipe/bld.bat").open("a") as script:
        script.write(":: padding\n" * 10_000)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limit[1]))
    try:
        problem = refusal(folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert "too large" in problem.message


def test_a_recipe_that_is_saved_during_the_render_is_not_overwritten(tmp_path):
    folder = copy_shape("v1-gpu", tmp_path)
    recipe = folder / "recipe/recipe.yaml"
    saved = recipe.read_text() + "# a thought\n"

    class Maintainer(Progress):
        @contextmanager
        def task(self, description):
            yield
            recipe.write_text(saved)

    (result,) = update.update_feedstocks([folder], Request(), update.Steps(), Maintainer())
    assert "changed meanwhile" in result.problems[0].message
    assert recipe.read_text() == saved


def test_a_recipe_pasted_with_its_markdown_fence_is_refused(tmp_path):
    folder = write_feedstock(tmp_path, {"meta.yaml": f"```yaml\n{meta_yaml()}```\n"})
    assert (refusal(folder).line, refusal(folder).message) == (1, "has a Markdown fence")


def test_remove_refuses_levels_that_only_the_variant_config_lists(tmp_path):
    files = {"meta.yaml": meta_yaml(), "conda_build_config.yaml": "microarch_level:\n- 1\n- 3\n"}
    assert "did not write" in refusal(write_feedstock(tmp_path, files), remove=True).message
