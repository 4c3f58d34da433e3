import json

import pytest
from hypothesis import given, strategies as st

from isaforge.base.errors import IsaforgeError
from isaforge.conda.channels import large_index
from isaforge.conda.channels.large_index import edit_index, index_members

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
VALUES = SCALARS | st.lists(SCALARS, max_size=2)
RECORDS = st.dictionaries(st.text(), st.dictionaries(st.text(), VALUES, max_size=2), max_size=3)
INDEXES = st.fixed_dictionaries(
    {}, optional={"version": SCALARS, "packages": RECORDS, "packages.conda": RECORDS, "x": VALUES}
)


@given(INDEXES, st.sampled_from([None, 2]), st.integers(1, 9))
def test_an_edit_changes_nothing_else_wherever_the_window_ends(
    tmp_path_factory, index, indent, window
):
    source, target = (tmp_path_factory.getbasetemp() / name for name in ("old.json", "new.json"))
    source.write_text(json.dumps(index, indent=indent, ensure_ascii=False), encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(large_index, "_CHUNK", window)
        edit_index(source, target, lambda name, record: record.update(fn=name), {"a.conda": {}})
    for section in ("packages", "packages.conda"):
        for name, record in index.get(section, {}).items():
            record["fn"] = name
    index.setdefault("packages.conda", {})["a.conda"] = {}
    assert json.loads(target.read_text()) == index


@pytest.mark.parametrize("text", ["", "[]", '{"packages": {"a": {}', '{"packages": 3}', '{"a" 1}'])
def test_a_damaged_index_is_named(tmp_path, text):
    (tmp_path / "repodata.json").write_text(text)
    with pytest.raises(IsaforgeError, match=r"repodata\.json is damaged"):
        list(index_members(tmp_path / "repodata.json"))
