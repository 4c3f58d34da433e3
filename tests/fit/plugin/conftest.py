import pytest

from isaforge.fit.plugin.installation import OLDEST_CONDA, write_plugin
from support.conda import Conda, conda_release
from support.forge import small_forge

RELEASES = [
    "installed",
    pytest.param(".".join(map(str, OLDEST_CONDA)), marks=pytest.mark.slow),
    pytest.param("newest", marks=pytest.mark.slow),
]


@pytest.fixture(scope="session")
def forge(tmp_path_factory):
    return small_forge(tmp_path_factory.mktemp("forge"))


@pytest.fixture(scope="session", params=RELEASES)
def base(request):
    return None if request.param == "installed" else conda_release(request.param)


@pytest.fixture(scope="session")
def conda(base, forge, tmp_path_factory):
    """A conda with the plugin, whose only channel is the small forge."""
    conda = Conda(tmp_path_factory.mktemp("conda"), base)
    conda.variables["CONDA_CHANNELS"] = forge.as_uri()
    write_plugin(conda.site)
    return conda


@pytest.fixture(scope="module", params=["libmamba", "classic", "rattler"])
def solver(request, conda):
    if request.param == "rattler" and not conda.has_rattler:
        pytest.skip("this conda has no rattler solver")
    return ["--solver", request.param]
