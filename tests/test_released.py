"""A program written against any release keeps working."""

import click
import pytest

from support.interface import command_facts, facts
from support.programs import DATA

RELEASES = sorted((DATA / "released").glob("*.txt"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_nothing_that_was_released_is_gone(release):
    assert sorted(set(release.read_text().splitlines()) - facts()) == []


def test_an_option_that_became_required_would_be_noticed():
    def with_option(**settings):
        return set(command_facts(click.Command("x", params=[click.Option(["-o"], **settings)])))

    assert with_option() - with_option(required=True) == {"option isaforge -o may be left out"}
