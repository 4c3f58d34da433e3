import json

import pytest

from isaforge.report.document import print_json


@pytest.mark.parametrize("items", [[], [{"a": ["x\ny"]}], [1, None, []]])
def test_a_streamed_array_is_printed_as_a_list_would_be(items, capsys):
    print_json({"items": iter(items), "after": {"b": 1}})
    whole = {"schema": 1, "items": items, "after": {"b": 1}}
    assert capsys.readouterr().out == json.dumps(whole, indent=2) + "\n"
