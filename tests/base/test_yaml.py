import pytest
from hypothesis import given, settings, strategies as st

from isaforge.base.errors import InvalidInputError
from isaforge.base.yaml import dump_yaml, parse_yaml, quoted


def test_values_stay_as_written_and_know_their_lines():
    document = parse_yaml("version: 1.10\nname: no\n\nlevels:\n  - 01\nempty:\n", "spec.yaml")
    assert document == {"version": "1.10", "name": "no", "levels": ["01"], "empty": ""}
    assert (document.line_of("levels"), document["levels"][0].line) == (4, 5)


def test_null_is_nothing_unless_it_is_quoted():
    assert parse_yaml("[null, ~, 'null']", "spec.yaml") == ["", "", "null"]


def test_a_merged_key_gives_way_to_an_own_one():
    document = parse_yaml("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}\n", "spec.yaml")
    assert document["b"] == {"x": "1", "y": "3"}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("a: 1\nb: 2\na: 3\n", "spec.yaml:3: a is given twice"),
        ("a:\n\t- b\n", "spec.yaml:2: not valid YAML"),
        ("a: 1\nb: \x00\n", "spec.yaml:2: holds a control character"),
        ("a: {{ name }}\n", "spec.yaml:1: a key must be text"),
        ("a: &a [*a]\n", "spec.yaml: nests without end"),
    ],
)
def test_faults_name_their_line(text, problem):
    with pytest.raises(InvalidInputError) as caught:
        parse_yaml(text, "spec.yaml")
    assert str(caught.value).startswith(problem)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text())
def test_any_text_survives_quoting(text):
    assert parse_yaml(f"key: {quoted(text)}\n", "") == {"key": text}


def test_dumping_keeps_order_and_quotes_what_looks_like_a_number():
    assert dump_yaml({"b": "1.10", "a": ["x"]}) == "b: '1.10'\na:\n  - x\n"
