"""Finding the newest release that runs, of the project that a package's file belongs to."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path

from isaforge.artifacts.pythons import python_for
from isaforge.artifacts.wheel_name import WheelName
from isaforge.artifacts.wheel_platform import WheelPlatform
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import Progress
from isaforge.fit.entry import Entry
from isaforge.fit.pypi.fitting import fit_requirements
from isaforge.fit.pypi.inputs import IndexOptions, Requirements
from isaforge.fit.results import Part
from isaforge.fit.search.results import Candidate
from isaforge.fit.target import Machines


def fit_package(
    path: Path, machines: Machines, allow: Collection[str], progress: Progress
) -> tuple[Part[Candidate], list[str]]:
    """The result, and the command that installs it. The packages beside the file count too."""
    if not path.is_file():
        raise IsaforgeError(f"{path} does not exist", "check the path")
    if path.suffix != ".whl":
        return _fit_conda_package(path, machines, allow, progress)
    wheel, folder = WheelName.parse(path.name), path.parent.absolute()
    own = re.match(r"cp3(\d+)", wheel.abi)
    python = machines.python or (f"3.{own[1]}" if own else python_for(Path(), "", None))
    options = IndexOptions(find_links=[Entry(str(folder), None)])
    wanted = Requirements(
        (Entry(wheel.name, wheel.name),), (), options, swappable=frozenset([wheel.name])
    )
    platform = WheelPlatform.of(python, machines.glibc)
    part = fit_requirements(wanted, platform, machines.cpus, allow=allow, progress=progress)
    is_local = any(each.url.startswith(folder.as_uri()) for each in part.fitted.packages)
    links = ["--find-links", str(path.parent)] * is_local
    return part, ["pip", "install", "--upgrade", *links, *_specs(wheel.name, part)]


def _fit_conda_package(
    path: Path, machines: Machines, allow: Collection[str], progress: Progress
) -> tuple[Part[Candidate], list[str]]:
    from isaforge.artifacts.conda import CondaPackage
    from isaforge.fit.files.conda_lists import fit_conda_list
    from isaforge.fit.files.model import CondaList

    index = CondaPackage(path).index()
    is_in_channel = path.with_name("repodata.json").is_file()
    channel = str(path.absolute().parents[1]) if is_in_channel else "conda-forge"
    subdir = index.get("subdir") if str(index.get("subdir")).endswith("-64") else None
    listed = CondaList((Entry(index["name"], index["name"]),), (Entry(channel, None),), (), subdir)
    part = fit_conda_list(listed, (), machines, allow, progress)
    chosen = next(each for each in part.fitted.packages if each.name == index["name"])
    specs = [each.spec for each in part.fitted.changes if each.name != chosen.name]
    return part, [
        "conda",
        "install",
        "-c",
        channel,
        f"{chosen.name}={chosen.version}={chosen.build}",
        *specs,
    ]


def _specs(name: str, part: Part[Candidate]) -> list[str]:
    is_amended = any(each.name == name for each in part.fitted.changes)
    return [name] * (not is_amended) + [each.spec for each in part.fitted.changes]
