import pytest

from support.wheel_index import WheelIndex, lab_index


@pytest.fixture(scope="session")
def _lab(tmp_path_factory):
    return lab_index(tmp_path_factory.mktemp("lab-index"))


@pytest.fixture
def lab(_lab, tmp_path, monkeypatch):
    """The shared index, as the only one, with an empty working folder."""
    _lab.configure(monkeypatch)
    monkeypatch.chdir(tmp_path)
    return _lab


@pytest.fixture
def index(tmp_path, monkeypatch):
    """An empty index, as the only one."""
    index = WheelIndex(tmp_path / "index")
    index.configure(monkeypatch)
    monkeypatch.chdir(tmp_path)
    return index
