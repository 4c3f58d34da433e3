import os
import signal
import sys
from pathlib import Path

import pytest

from support.programs import TOOLS


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would each process that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _environment(tmp_path_factory):
    """Give the tests the project's own tools, and a cache that is not the user's."""
    cache = tmp_path_factory.mktemp("cache")
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    with pytest.MonkeyPatch.context() as patch:
        path = [Path(sys.executable).parent, os.environ["PATH"], TOOLS / "bin"]
        patch.setenv("PATH", os.pathsep.join(map(str, path)))
        patch.setenv("XDG_CACHE_HOME", str(cache))
        # Other tools keep their downloads, so that a second run is quick.
        for variable, folder in [
            ("RATTLER_CACHE_DIR", "rattler/cache"),
            ("PIP_CACHE_DIR", "pip"),
            ("UV_CACHE_DIR", "uv"),
        ]:
            patch.setenv(variable, os.environ.get(variable, str(user_cache / folder)))
        patch.delenv("CONDA_OVERRIDE_ARCHSPEC", raising=False)
        patch.delenv("FORCE_COLOR", raising=False)
        yield
