"""From a request to a written channel."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from rattler import Version

from isaforge.artifacts.conda import CondaPackage
from isaforge.artifacts.subdirs import host_platform
from isaforge.base.errors import IsaforgeError
from isaforge.base.progress import SILENT, Progress
from isaforge.conda.channels.downloads import fetch_package
from isaforge.conda.channels.opening import Channel, open_channels
from isaforge.conda.channels.records import Record, Shortfall, channels_in, name_in
from isaforge.conda.gate import floor_cpu
from isaforge.conda.solver import Solver, System, UnsolvableError
from isaforge.fit.conda.catalogue import Catalogue, uses_cuda
from isaforge.fit.selector.layout import front_would_do, lay_out
from isaforge.fit.selector.output import SelectorFolder
from isaforge.fit.selector.results import Selector, SelectorRequest, Slot
from isaforge.fit.selector.search import SlotSearch

_SUPPORTED_PYTHONS = 5
"""CPython supports each yearly release for five years."""


def make_selector(request: SelectorRequest, folder: Path, progress: Progress = SILENT) -> Selector:
    """Find the newest build that runs at each level, and write the channel that selects it."""
    name, platform = name_in(request.spec), request.platform or host_platform()
    channels = _sources(request, folder, progress)
    # Whatever is configured, a selector is installed under strict priority, so that is audited.
    solver = Solver(channels, System(platform, cuda=request.cuda or ""), "strict")
    solver.require(request.spec)
    output = SelectorFolder(folder, name, platform)
    output.check()

    searching = SlotSearch(solver, request.levels, progress)
    tiers = _tiers(request, searching.catalogue, progress)
    builds = [build for tier in tiers for build in tier]
    pythons = _pythons(request, builds, solver, searching.catalogue)
    levels = sorted(request.levels)
    slots = [slot for level in levels for slot in _fill(searching, level, tiers, pythons)]

    _require_an_answer(name, slots)
    with_files = any(
        CondaPackage(fetch_package(slot.build)).holds_files() for slot in slots if slot.build
    )
    gated_records = with_files or not all(map(front_would_do, slots))
    output.write(lay_out(name, slots, platform, gated_records=gated_records))
    return Selector(
        name,
        folder.resolve(),
        tuple(channel.location for channel in channels),
        platform,
        tuple(slots),
        gated_records,
        output.recipe,
        audited=tuple(sorted(searching.judge.audited, key=str)),
        unanalysed=searching.unanalysed(slots),
        pythons_asked=bool(request.pythons),
    )


def _sources(request: SelectorRequest, folder: Path, progress: Progress) -> list[Channel]:
    # Whoever followed our advice has the selector among their configured channels.
    names = [*channels_in(request.spec), *request.channels]
    opened = open_channels(
        names, override=request.override_channels, without=folder, progress=progress
    )
    if any(channel.folder == folder.resolve() for channel in opened):
        remedy = "choose another folder with -o, or gate it in place: isaforge channel patch"
        raise IsaforgeError(f"{folder} is a channel that the builds come from", remedy)
    return opened


def _tiers(
    request: SelectorRequest, catalogue: Catalogue, progress: Progress
) -> list[list[Record]]:
    """The builds, best first, in groups: the next is for a level that one cannot serve."""
    published = catalogue.builds(name_in(request.spec))
    spec = request.spec.rpartition("::")[2]
    builds = catalogue.ranked(build for build in published if build.matches(spec))
    if not builds:
        newest = max((build.version for build in published), key=Version)
        raise IsaforgeError(f"no build matches {request.spec}", f"the newest version is {newest}")
    cpu = [build for build in builds if not uses_cuda(build)]
    cuda = [build for build in builds if uses_cuda(build)]
    if not request.cuda:
        return [tier for tier in (cpu, cuda) if tier]
    # A CPU build at one level, if it were newer, would win over the CUDA builds at the others.
    if not cuda:
        progress.warn(f"{request.spec} has no CUDA builds of its own")
    return [cuda or cpu]


def _pythons(
    request: SelectorRequest, builds: list[Record], solver: Solver, catalogue: Catalogue
) -> list[str | None]:
    for python in request.pythons:
        if not re.fullmatch(r"\d\.\d{1,2}", python):
            raise IsaforgeError(f"{python!r} is not a Python version", "write it as 3.12")
    environment = builds[:1]
    with suppress(UnsolvableError):
        environment = list(solver.solve([builds[0].exact], floor_cpu(max(request.levels))))
    if not any(each.needs("python") for each in environment) or builds[0].name == "python":
        return [None]
    return [*sorted(set(request.pythons), key=Version)] or [*_served(builds, catalogue)] or [None]


def _served(builds: list[Record], catalogue: Catalogue) -> list[str]:
    """The supported Pythons that have one of `builds`, or else the newest Python that has."""
    releases = (
        re.fullmatch(r"(\d+\.\d+)[.\d]*", each.version) for each in catalogue.builds("python")
    )
    minors = sorted({match[1] for match in releases if match}, key=Version)
    served = [minor for minor in minors if any(catalogue.suits(each, minor) for each in builds)]
    return [minor for minor in served if minor in minors[-_SUPPORTED_PYTHONS:]] or served[-1:]


def _fill(
    searching: SlotSearch, level: int, tiers: list[list[Record]], pythons: list[str | None]
) -> list[Slot]:
    attempts = []
    for builds in tiers:
        attempts.append([searching.best_of(builds, level, python) for python in pythons])
        if any(slot.build for slot in attempts[-1]):
            return attempts[-1]
    return attempts[0]


def _require_an_answer(name: str, slots: list[Slot]) -> None:
    """Fail where the CPU has no part in it, and so leave any earlier selector as it is."""
    if any(slot.build or isinstance(slot.obstacle, Shortfall) for slot in slots):
        return
    if account := next((slot.obstacle for slot in slots if slot.obstacle), None):
        remedy = "add the channels of its dependencies with -c"
        raise IsaforgeError(f"{name} cannot be installed at any of these levels. {account}", remedy)
    pythons = ", ".join(dict.fromkeys(str(slot.python) for slot in slots))
    raise IsaforgeError(f"{name} has no build for Python {pythons}", "leave out --python")
