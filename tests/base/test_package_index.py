import pytest

from isaforge.base.errors import IsaforgeError
from isaforge.base.package_index import configured_indexes, project_files, project_names
from support.server import serving

WHEEL = "My_Pkg-1.0-py3-none-any.whl"


@pytest.fixture(params=["folder", "file URL", "served"])
def index(request, tmp_path):
    with serving(tmp_path) as server:
        yield {"folder": str(tmp_path), "file URL": tmp_path.as_uri(), "served": server.url}[
            request.param
        ]


def test_a_flat_folder_is_an_index(tmp_path, index):
    for name in [WHEEL, "my_pkg-1.0-variants.json", "my-pkg-extra-2.0.tar.gz"]:
        (tmp_path / name).touch()
    assert project_names(index) == ["my-pkg", "my-pkg-extra"]
    assert {file.name for file in project_files(index, "my.pkg")} == {
        WHEEL,
        "my_pkg-1.0-variants.json",
    }
    assert project_files(index, "other") == []


def test_a_simple_page_gives_checksums_and_conditions(tmp_path, index):
    (tmp_path / "my-pkg").mkdir()
    (tmp_path / "my-pkg" / "index.html").write_text(
        f'<a href="../{WHEEL}#sha256=ab12" data-requires-python="&gt;=3.9" data-yanked>x</a>'
    )
    assert project_names(index) == ["my-pkg"]
    (file,) = project_files(index, "My_Pkg")
    assert (file.name, file.checksum, file.requires_python, file.yanked) == (
        WHEEL,
        "ab12",
        ">=3.9",
        True,
    )


def test_a_missing_folder_is_an_error_not_an_empty_index(tmp_path):
    with pytest.raises(IsaforgeError, match="is not a folder"):
        project_files(str(tmp_path / "gone"), "x")


def test_the_indexes_are_those_of_pip(monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "https://example.org/simple")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "https://example.org/more")
    assert configured_indexes() == ["https://example.org/simple", "https://example.org/more"]
