"""Channels and wheelhouses to survey, and surveying them in this process."""

import json
import os
import signal

from click.testing import CliRunner

from isaforge.cli.root import root
from isaforge.conda.channels.index import publish
from support.packages import library, pack_conda, pack_wheel
from support.programs import validated

GATE_V2, GATE_V3 = "_isaforge-x86-64-level >=2", "_isaforge-x86-64-level >=3"


def code(scratch, level, flags=()):
    """The files of a package that requires `level`."""
    return {"lib/libdemo.so": library(scratch, level, flags=flags).read_bytes()}


def add_package(channel, name, version, level=1, *, flags=(), subdir="linux-64", **index):
    files = code(channel.parent / "scratch", level, flags)
    path = pack_conda(channel / subdir, files, name=name, version=version, subdir=subdir, **index)
    publish(channel)
    return path


def add_wheel(folder, name, version, level=1, **options):
    files = code(folder.parent / "scratch", level)
    return pack_wheel(folder, files, name=name, version=version, **options)


def sample_channel(channel):
    """Only `demo` 2.0 needs more than it claims."""
    add_package(channel, "demo", "1.0")
    add_package(channel, "demo", "2.0", 2, depends=["base"], timestamp=1_700_000_000_000)
    add_package(channel, "base", "1.0", suffix=".tar.bz2")
    add_package(channel, "honest", "1.0", 3, depends=["_x86_64-microarch-level >=3"])
    return channel


def channel_command(*arguments, status=0):
    result = CliRunner().invoke(root, ["channel", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def channel_json(verb, *arguments, status=0):
    result = channel_command(verb, *arguments, "--json", status=status)
    return validated(f"channel-{verb}", result.stdout)


def file_names(entries):
    return [entry["path"].rpartition("/")[2] for entry in entries]


def records(channel, subdir="linux-64"):
    index = json.loads((channel / subdir / "repodata.json").read_text())
    return index["packages"] | index["packages.conda"]


def tree(folder):
    return {
        path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")
    }


def die_on_fatal(file):
    """Work for a survey's process, which ends as one does when memory runs out."""
    if file.name == "fatal":
        os.kill(os.getpid(), signal.SIGKILL)
