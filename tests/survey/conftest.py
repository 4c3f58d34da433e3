import shutil

import pytest

from support.surveys import sample_channel


@pytest.fixture(scope="module")
def _sample(tmp_path_factory):
    return sample_channel(tmp_path_factory.mktemp("sample") / "channel")


@pytest.fixture
def channel(_sample, tmp_path):
    """A test's own copy. Its packages are in the default database once one test has read them."""
    return shutil.copytree(_sample, tmp_path / "channel")


@pytest.fixture
def fresh(tmp_path):
    """The options for a survey that knows nothing yet."""
    return ["--database", tmp_path / "results.sqlite", "--jobs", "1"]
