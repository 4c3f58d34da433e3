"""Asking the real solvers what they would install on a CPU."""

import asyncio
import json
import os
from pathlib import Path
from typing import NamedTuple

import rattler
from rattler.package import BuildString

from support.programs import DOWNLOADS, emulated, need, run

SOLVERS = ("libmamba", "classic", "micromamba", "rattler")


class Choice(NamedTuple):
    version: str
    build: str


def would_install(solver, specs, channels, archspec, *, strict=False):
    """The Choice for each package by its name, or None where the solver finds no solution."""
    if solver == "rattler":
        return _ask_rattler(specs, channels, archspec, strict)
    if solver == "micromamba":
        command = [need("micromamba"), "create", "--no-rc"]
    else:
        command = [need("conda"), "create", "--solver", solver]
    command += ["--name", "dry-run", "--dry-run", "--json", *_request(specs, channels, strict)]
    result = run(*command, env=_environment(archspec), status=None)
    answer = json.loads(result.stdout or "{}")
    if answer.get("success"):
        linked = answer["actions"]["LINK"]
        return {each["name"]: Choice(each["version"], each["build_string"]) for each in linked}
    unsolvable = ("Unsatisfiable", "PackagesNotFound", "ResolvePackageNotFound")
    refused = any(word in answer.get("exception_name", "") for word in unsolvable)
    assert refused or answer.get("solver_problems"), result.stdout + result.stderr
    return None


def micromamba_create(prefix, specs, channels, *, archspec=None, model=None, strict=False):
    """Really install: for an archspec name, or on one of QEMU's models with no override."""
    command = [need("micromamba"), "create", "--no-rc", "--yes", "--prefix", prefix]
    command += _request(specs, channels, strict)
    if model:
        return emulated(model, *command, env=_environment(None))
    return run(*command, env=_environment(archspec))


def _request(specs, channels, strict):
    options = [word for channel in channels for word in ("-c", _address(channel))]
    return ["--override-channels", *options, *["--strict-channel-priority"] * strict, *specs]


def _address(channel):
    return channel.resolve().as_uri() if isinstance(channel, Path) else channel


def _environment(archspec):
    # The tests' packages share names, so each run of the tests has its own cache of them.
    cache = Path(os.environ.get("XDG_CACHE_HOME", DOWNLOADS))
    return {
        "CONDA_PKGS_DIRS": cache / "conda-packages",
        "MAMBA_ROOT_PREFIX": cache / "mamba",
        # A micromamba from conda-forge trusts only its own certificates, unless it is told.
        "MAMBA_SSL_VERIFY": os.environ.get("SSL_CERT_FILE", "<system>"),
        "CONDA_REGISTER_ENVS": "false",
        "CONDA_NUMBER_CHANNEL_NOTICES": "0",
        **({} if archspec is None else {"CONDA_OVERRIDE_ARCHSPEC": archspec}),
    }


def _ask_rattler(specs, channels, archspec, strict):
    host = [each.into_generic() for each in rattler.VirtualPackage.detect()]
    cpu = rattler.GenericVirtualPackage(
        rattler.PackageName("__archspec"), rattler.Version("1"), BuildString(archspec)
    )
    solving = rattler.solve(
        list(map(_address, channels)),
        list(specs),
        virtual_packages=[cpu, *(each for each in host if each.name != cpu.name)],
        channel_priority=getattr(rattler.ChannelPriority, "Strict" if strict else "Flexible"),
    )
    try:
        records = asyncio.run(solving)
    except rattler.exceptions.SolverError:
        return None
    return {each.name.normalized: Choice(str(each.version), str(each.build)) for each in records}
