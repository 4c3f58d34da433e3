"""Several users of one channel, and a user who may not write to the cache."""

import os
import subprocess
import sys

import pytest

from isaforge.base.transaction import changing
from isaforge.conda.channels.index import INSTRUCTIONS, publish
from isaforge.survey.patch.apply import apply_patch
from isaforge.survey.patch.plan import open_patch
from isaforge.survey.run import SurveyOptions
from support.programs import need, run
from support.server import serving
from support.surveys import GATE_V2, records, sample_channel

PUBLISH = """
import pathlib, sys
from isaforge.conda.channels.index import publish
from isaforge.conda.package import Package
print(flush=True)
sys.stdin.readline()
for version in range(15):
    publish(pathlib.Path(sys.argv[1]), [Package(sys.argv[2], str(version), "0", subdir="linux-64")])
"""


@pytest.fixture
def channel(tmp_path):
    return sample_channel(tmp_path / "channel")


def test_two_users_with_their_own_caches_lose_no_update(tmp_path):
    def writer(name):
        return subprocess.Popen(
            [sys.executable, "-c", PUBLISH, tmp_path / "channel", name],
            env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / name)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    with writer("ann") as ann, writer("bob") as bob:
        assert ann.stdout.readline() and bob.stdout.readline()
        with changing(tmp_path / "channel"):
            ann.stdin.close()
            bob.stdin.close()
            with pytest.raises(subprocess.TimeoutExpired):
                ann.wait(2)
            assert not (tmp_path / "channel" / "linux-64").exists()
    assert (ann.returncode, bob.returncode, len(records(tmp_path / "channel"))) == (0, 0, 30)


def test_a_patch_that_another_makes_during_the_survey_is_kept(channel):
    with open_patch(str(channel), SurveyOptions()) as patch:
        publish(channel, patches={"linux-64/demo-1.0-0.conda": {"license": "theirs"}})
        apply_patch(patch, channel)
    text = (channel / "linux-64" / INSTRUCTIONS).read_text()
    assert "theirs" in text and GATE_V2 in text


@pytest.fixture
def without_cache(tmp_path):
    """Runs isaforge with a read-only cache. Root first gives up its right to write anywhere."""
    (tmp_path / "cache").mkdir(0o555)
    as_user = [need("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    env = {"XDG_CACHE_HOME": tmp_path / "cache"}
    return lambda *words, status: run(
        *as_user, sys.executable, "-m", "isaforge", *words, env=env, status=status
    )


@pytest.mark.parametrize("command", ["resolve demo -c", "channel survey"])
def test_a_read_only_cache_names_the_variable_that_moves_it(channel, without_cache, command):
    with serving(channel) as server:
        assert "XDG_CACHE_HOME" in without_cache(*command.split(), server.url, status=2).stderr


def test_an_audit_does_without_the_cache(channel, without_cache):
    assert "demo" in without_cache("audit", channel / "linux-64/demo-1.0-0.conda", status=0).stdout
