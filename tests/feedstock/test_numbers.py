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


def numbers(folder):
    (builds,) = rendered(folder, "linux-64")
    return sorted(build.number for build in builds)


@pytest.mark.parametrize(
    ("offsets", "step"),
    [
        ("", 100),
        ("{% set build = build + 50 %}  # [blas == 'mkl']\n", 100),
        ("{% set build = build + 100 %}  # [mpi == 'none']\n", 200),
        ("{% set build = build + 100 %}  # [a]\n{% set build = build + 200 %}  # [b]\n", 400),
        ("{% set build = build + (1000 if gpl else 0) %}\n", 1100),
        ("{% set build = build + 500 %}  # [aarch64]\n", 100),
    ],
)
def test_the_step_clears_every_offset_of_the_recipe(offsets, step, tmp_path):
    recipe = meta_yaml("number: {{ build }}", header="{% set build = 3 %}\n" + offsets)
    assert level(write_feedstock(tmp_path, {"meta.yaml": recipe})).edit.step == step


def test_an_offset_in_the_variant_config_counts_too(tmp_path):
    files = {
        "recipe.yaml": recipe_yaml("number: ${{ 1 + bonus | int }}"),
        "variants.yaml": "bonus:\n  - 0\n  - 250\n",
    }
    level(write_feedstock(tmp_path, files), verify=True)
    assert numbers(tmp_path) == [1, 251, 301, 551, 601, 851]


def test_a_recipe_with_no_number_gets_one(tmp_path):
    level(write_feedstock(tmp_path, {"recipe.yaml": recipe_yaml("script: make")}), verify=True)
    assert numbers(tmp_path) == [0, 100, 200]


def test_a_plain_number_moves_to_a_variable_that_the_bot_bumps(tmp_path):
    level(write_feedstock(tmp_path, {"meta.yaml": meta_yaml("number: 12  # bumped for zlib")}))
    text = (tmp_path / "recipe/meta.yaml").read_text()
    assert "{% set build_number = 12 %}\n" in text
    assert "  number: {{ build_number + microarch_offset }}  # bumped for zlib\n" in text


def test_the_builders_own_build_number_variable_is_not_shadowed(tmp_path):
    recipe = recipe_yaml("number: 5\nstring: plain_${{ build_number }}")
    level(write_feedstock(tmp_path, {"recipe.yaml": recipe}), verify=True)
    (builds,) = rendered(tmp_path, "linux-64")
    assert sorted(build.string for build in builds) == ["plain_105", "plain_205", "plain_5"]


def test_an_offset_added_later_widens_the_step(tmp_path):
    folder = write_feedstock(tmp_path, {"recipe.yaml": recipe_yaml()})
    level(folder)
    recipe = folder / "recipe/recipe.yaml"
    offset = "build_number + (200 if device == 'gpu' else 0) +"
    recipe.write_text(recipe.read_text().replace("build_number +", offset))
    with (folder / "recipe/variants.yaml").open("a") as config:
        config.write("device:\n  - cpu\n  - gpu\n")
    result = level(folder, verify=True)
    assert [finding.kind for finding in result.findings] == ["numbers"]
    assert numbers(folder) == [0, 200, 300, 500, 600, 800]


def test_fewer_levels_than_there_are_drops_none(tmp_path):
    folder = copy_shape("v1-gpu", tmp_path)
    level(folder, add=(1, 2, 3, 4))
    before = snapshot(folder)
    level(folder, add=(1, 3))
    assert snapshot(folder) == before


def test_v1_is_built_even_if_it_is_not_asked_for(tmp_path):
    result = level(copy_shape("v1-gpu", tmp_path), add=(3,))
    assert result.edit.levels["linux-64"] == (1, 3)


@pytest.mark.parametrize("shape", ["v1-gpu", "v1-split", "levelled-table"])
@pytest.mark.parametrize("dropped", [(2,), (3,), (2, 3)])
def test_after_a_drop_every_build_beats_those_that_were_published(shape, dropped, tmp_path):
    folder = copy_shape(shape, tmp_path)
    level(folder)
    published = numbers(folder)
    level(folder, add=(), drop=dropped, verify=shape.startswith("v1"))
    (builds,) = rendered(folder, "linux-64")
    assert {build.level for build in builds} == {1, 2, 3} - set(dropped)
    assert min(build.number for build in builds) > max(published)
    assert not level(folder, add=(), drop=dropped).written


@pytest.mark.parametrize("shape", ["v1-gpu", "v1-split", "split"])
def test_after_remove_every_build_beats_those_that_were_published(shape, tmp_path):
    folder = copy_shape(shape, tmp_path)
    level(folder)
    published = numbers(folder)
    level(folder, remove=True, verify=True)
    assert min(numbers(folder)) > max(published)
    assert not level(folder, remove=True).written


def test_remove_leaves_levels_that_were_written_by_hand(tmp_path):
    folder = copy_shape("levelled-table", tmp_path)
    level(folder)
    problem = refusal(folder, remove=True)
    assert (problem.line, "--drop" in problem.remedy) == (9, True)


def test_a_noarch_output_keeps_the_number_in_its_string(tmp_path):
    outputs = """\
outputs:
  - name: lib
    files:
      - lib
  - name: docs
    build:
      noarch: generic
      string: html_{{ PKG_BUILDNUM }}
"""
    level(write_feedstock(tmp_path, {"meta.yaml": meta_yaml("number: 4", rest=outputs)}))
    (builds,) = rendered(tmp_path, "linux-64")
    assert {(b.string, b.number) for b in builds if b.name == "docs"} == {("html_4", 4)}
