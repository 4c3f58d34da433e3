"""An edited recipe, after conda-forge's bot has rebuilt it and moved it to a new version."""

import pytest

from support import bot
from support.feedstocks import (
    SHAPES,
    copy_shape,
    level,
    meta_yaml,
    recipe_yaml,
    rendered,
    snapshot,
    write_feedstock,
)

META_OUTPUTS = """\
outputs:
  - name: lib
    files:
      - lib
    build:
      number: 5
  - name: tools
    files:
      - bin
    build:
      number: 2
  - name: docs
    build:
      noarch: generic
      number: 1
"""
RECIPE_OUTPUTS = """\
recipe:
  name: demo
  version: "1"
outputs:
  - package:
      name: lib
    build:
      number: 5
    requirements:
      build:
        - ${{ compiler('c') }}
  - package:
      name: docs
    build:
      noarch: generic
      number: 2
"""
CUDA = "${{ build_num + 200 if device == 'gpu' else build_num }}"
RECIPES = {
    "own numbers": RECIPE_OUTPUTS,
    "own numbers and a base": "context:\n  build: 3\nbuild:\n  number: ${{ build }}\n"
    + RECIPE_OUTPUTS.replace("      number: 5\n", "      script: make\n"),
    "another name": recipe_yaml("number: ${{ build_num }}", header="context:\n  build_num: 4\n"),
    "a formula under the bot's name": recipe_yaml(
        "number: ${{ number }}", header=f"context:\n  build_num: 4\n  number: {CUDA}\n"
    ),
    "no count": recipe_yaml("number: ${{ 200 if device == 'gpu' else 0 }}"),
    "no number": recipe_yaml("script: make"),
}
METAS = {
    "own numbers": meta_yaml("number: 3", rest=META_OUTPUTS),
    "another name": meta_yaml("number: {{ build_num }}", header="{% set build_num = 4 %}\n"),
    "number as a name": meta_yaml("number: {{ number }}", header='{% set number = "4" %}\n'),
    "a number a platform": meta_yaml("number: 2  # [linux]\nnumber: 4  # [not linux]"),
}


def numbers(folder):
    """By package and level. Where a recipe has offsets of its own, there are several."""
    found = {}
    for build in rendered(folder, "linux-64")[0]:
        found.setdefault((build.name, build.level), set()).add(build.number)
    return {place: sorted(values) for place, values in found.items()}


def assert_survives(folder):
    (recipe,) = [file for file in folder.glob("recipe/*") if file.stem in ("meta", "recipe")]
    assert not [each for each in level(folder).findings if each.kind == "bot" and not each.mended]
    before = numbers(folder)
    assert {level for _, level in before} == {1, 2, 3}
    bot.rebuild(recipe)
    assert numbers(folder) == {place: [n + 1 for n in own] for place, own in before.items()}
    bot.release(recipe)
    after = numbers(folder)
    assert min(min(own) for own in after.values()) % 100 == 0
    for name, at in before:
        lowest = min(level for other, level in before if other == name)
        steps = [[n - each[name, lowest][0] for n in each[name, at]] for each in (before, after)]
        assert steps[0] == steps[1]
    assert not level(folder).written


@pytest.mark.parametrize("case", RECIPES)
def test_a_recipe_yaml_survives(case, tmp_path):
    files = {"recipe.yaml": RECIPES[case], "variants.yaml": "device:\n  - cpu\n  - gpu\n"}
    assert_survives(write_feedstock(tmp_path / "feedstock", files))


@pytest.mark.parametrize(
    "case", [c if c == "own numbers" else pytest.param(c, marks=pytest.mark.slow) for c in METAS]
)
def test_a_meta_yaml_survives(case, tmp_path):
    assert_survives(write_feedstock(tmp_path / "feedstock", {"meta.yaml": METAS[case]}))


@pytest.mark.parametrize(
    "shape", [s if s.startswith("v1") else pytest.param(s, marks=pytest.mark.slow) for s in SHAPES]
)
def test_every_shape_survives(shape, tmp_path):
    assert_survives(copy_shape(shape, tmp_path))


@pytest.mark.parametrize(
    ("name", "text"), [("meta.yaml", METAS["another name"]), ("recipe.yaml", RECIPE_OUTPUTS)]
)
def test_remove_takes_the_base_out_again(name, text, tmp_path):
    level(write_feedstock(tmp_path, {name: text}), add=(1, 2))
    assert "build_number" in (tmp_path / "recipe" / name).read_text()
    by = level(tmp_path, remove=True).edit.raised_by
    for old in (5, 4):
        text = text.replace(f" {old}\n", f" {old + by}\n").replace(f" {old} %", f" {old + by} %")
    assert snapshot(tmp_path) == {f"recipe/{name}": text.encode()}


def test_levels_that_the_bot_would_flatten_are_mended(tmp_path):
    folder = write_feedstock(tmp_path, {"recipe.yaml": RECIPES["another name"]})
    level(folder)
    recipe = folder / "recipe/recipe.yaml"
    mended = recipe.read_text()
    lines = [line for line in mended.splitlines(True) if "bot" not in line and ": 4" not in line]
    recipe.write_text("".join(lines).replace("${{ build_number }}", "4"))
    assert [(each.kind, each.mended) for each in level(folder).findings] == [("bot", True)]
    assert recipe.read_text() == mended


def test_a_number_that_cannot_be_put_on_a_base_is_reported(tmp_path):
    header = "{% set build = 'fast' %}\n{% set build_number = 'x' %}\n{% set count = 1 %}\n"
    folder = write_feedstock(
        tmp_path, {"meta.yaml": meta_yaml("number: {{ count }}", header=header)}
    )
    assert [(each.kind, each.mended) for each in level(folder).findings] == [("bot", False)]
