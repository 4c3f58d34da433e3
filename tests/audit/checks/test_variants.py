import pytest

from isaforge import review
from support.packages import library, pack_wheel, variant_json

INDEX = "demo-1.0-variants.json"
VARIANT = "demo-1.0.dist-info/variant.json"


@pytest.fixture
def dist(tmp_path):
    return tmp_path / "dist"


def wheel(dist, level, *, code=None, files=None, **options):
    binary = library(dist.parent, code or level)
    options.setdefault("label", f"x86_64_v{level}" if level > 1 else None)
    return pack_wheel(dist, {"demo/core.so": binary, **(files or {})}, **options)


@pytest.fixture
def release(dist):
    """A sound release, which each test spoils in one way."""
    wheels = [wheel(dist, level) for level in (1, 2, 3)]
    (dist / INDEX).write_text(variant_json("x86_64_v2", "x86_64_v3"))
    return wheels


def found(*paths, warning=False):
    findings = review(paths).findings
    return [
        (each.check, each.message)
        for each in findings
        if each.warning == warning and each.check not in ("tags", "cpu")
    ]


def test_a_sound_release_has_no_findings(dist, release):
    assert found(dist) == found(dist, warning=True) == []


def test_its_files_may_be_named_one_by_one_with_the_index_among_them(dist, release):
    result = review(sorted(dist.iterdir()))
    assert result.ok
    assert sorted(audit.claim.level for audit in result.artifacts) == [1, 2, 3]


def test_a_label_that_promises_less_than_the_code_needs(dist, release):
    wheel(dist, 2, code=4)
    [(check, message)] = found(dist)
    assert check == "claim"
    assert "its label promises x86-64-v2" in message


def test_a_missing_v1_fallback(dist, release):
    release[0].unlink()
    [(check, message)] = found(dist)
    assert check == "fallback"
    assert "every CPU below v2" in message


def test_a_fallback_for_another_python_does_not_count(dist, release):
    release[0].unlink()
    wheel(dist, 1, tag="cp39-cp39-linux_x86_64")
    assert [check for check, _ in found(dist)] == ["fallback"]


def test_part_of_a_release_may_be_audited_alone(tmp_path, release):
    assert found(*release[1:]) == found(wheel(tmp_path / "alone", 3)) == []


def test_levels_whose_code_is_identical(dist, release):
    wheel(dist, 3, code=1)
    [(check, message)] = found(dist)
    assert check == "identical-code"
    assert "The v3 build of demo 1.0 has code identical to the v1 build's" in message


def test_metadata_that_differs(dist, release):
    wheel(dist, 3, metadata="Requires-Dist: mkl\n")
    [(check, message)] = found(dist)
    assert check == "metadata"
    assert "Requires-Dist" in message


@pytest.mark.parametrize(
    ("level", "content", "fault"),
    [
        (2, None, "is labelled x86_64_v2, but holds no variant.json"),
        (2, variant_json("x86_64_v3"), "x86_64_v2 in its name, but x86_64_v3 in its variant.json"),
        (2, variant_json("x86_64_v2").replace('"v2"', '"v3"'), "its variant.json asks for v3"),
        (1, variant_json("x86_64_v3"), "has no label in its name, but x86_64_v3"),
    ],
)
def test_a_name_that_disagrees_with_variant_json(dist, release, level, content, fault):
    wheel(dist, level, files={VARIANT: content})
    check, message = found(dist)[0]
    assert check == "variant-files"
    assert fault in message


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (variant_json("x86_64_v2"), "does not list x86_64_v3"),
        (variant_json("x86_64_v2", "x86_64_v3").replace('"v3"', '"v1"'), "but its variant.json"),
    ],
)
def test_an_index_that_disagrees_with_the_wheels(dist, release, content, fault):
    (dist / INDEX).write_text(content)
    [(check, message)] = found(dist)
    assert check == "variant-files"
    assert fault in message


@pytest.mark.parametrize(
    ("content", "fault"), [("<html>", "not valid JSON"), ('{"variants": []}', "no table of labels")]
)
def test_a_corrupt_index_is_unreadable_input_and_the_wheels_are_still_audited(
    dist, release, content, fault
):
    (dist / INDEX).write_text(content)
    for paths in (release, [*release, dist / INDEX], [release[0], dist / INDEX]):
        result = review(paths)
        [unreadable] = result.unreadable
        assert fault in unreadable.message
        assert len(result.artifacts) == len(set(paths) & set(release))


def test_a_wheel_that_is_named_twice_is_no_release(tmp_path):
    alone = wheel(tmp_path / "alone", 3)
    assert found(alone, alone) == []


def test_what_makes_uv_fall_back_in_silence_is_a_warning(dist, release):
    listing = variant_json("x86_64_v2", "x86_64_v3", "x86_64_v4").replace("providers", "other")
    (dist / INDEX).write_text(listing)
    absent, no_provider = (message for _, message in found(dist, warning=True))
    (dist / INDEX).unlink()
    [(_, no_index)] = found(dist, warning=True)

    assert "lists x86_64_v4, of which no wheel is here" in absent
    assert "names no provider" in no_provider
    assert f"There is no {INDEX}" in no_index
