import pytest

from isaforge.feedstock.parse.expressions import Scope, Vague
from isaforge.feedstock.parse.outline import read_outline
from isaforge.feedstock.parse.platforms import platform_variables


def values(header, expression):
    lines = header.split("\n")
    given = {**platform_variables("linux-64"), "mpi": frozenset({"none", Vague.OTHER})}
    scope = Scope(read_outline(lines, statements=True).assignments, given)
    return scope.values("{{ " + expression + " }}", len(lines)) - {Vague.OTHER}


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("{% set n = 3 %}", {3}),
        ("{% set n = 3 %}\n{% set n = n + 100 %}  # [win]", {3}),
        ("{% set n = 3 %}\n{% set n = n + 100 %}  # [linux]", {103}),
        ("{% set n = 3 %}\n{% set n = n + 100 %}  # [mpi == 'openmpi']", {3, 103}),
        ("{% set n = 3 + 200 * (cuda != 'None') %}", {3, 203}),
        ("{% set n = 3 %}\n{% if osx %}{% set n = 9 %}{% endif %}", {3}),
        ("{% if win %}\n{% set n = 1 %}\n{% elif unix %}\n{% set n = 2 %}\n{% endif %}", {2}),
        ("{% if a %}\n{% set n = 1 %}\n{% else %}\n{% set n = 2 %}\n{% endif %}", {1, 2}),
        ("{% set n = 3 %}\n# {% set n = 4 %}\n{# {% set n = 5 %} #}", {3}),
        ("{% set n = ('1.12'.split('.')[1] | int) * 10 %}", {120}),
        ("{% set n = increment | default(7) %}", {7}),
        ("{%- set n = [\n 4,\n 5,\n][1] -%}", {5}),
        ("{% for n in [1, 2] %}", {1, 2}),
    ],
)
def test_a_variable_has_every_value_that_some_variant_could_give_it(header, expected):
    assert values(header, "n") == expected


@pytest.mark.parametrize(
    "expression",
    [
        "''.__class__.__mro__",
        "os.system('true')",
        "environ['BUILD']",
        "9 ** 9 ** 9",
        "'x' * 10000000000",
        "'%9999999999d' % 1",
        "'{0.__class__}'.format(1)",
        "1 // 0",
        "(" * 5000 + "1" + ")" * 5000,
    ],
    ids=lambda expression: expression[:24],
)
def test_what_is_not_plain_arithmetic_is_unknown_and_never_run(expression):
    assert values("", expression) == {Vague.UNKNOWN}


def test_a_text_that_doubles_for_ever_is_given_up():
    assert values("{% set s = 'ab' %}" + "\n{% set s = s ~ s %}" * 200, "s") == {Vague.UNKNOWN}
