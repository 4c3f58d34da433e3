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
from isaforge.conda.auditor import Auditor
from isaforge.conda.channels.downloads import fetch_package
from isaforge.conda.channels.opening import Channel, open_channels
from isaforge.conda.channels.records import Record, Shortfall, channels_in, name_in
from isaforge.conda.gate import floor_cpu
from isaforge.conda.selector.catalogue import Catalogue, uses_cuda
from isaforge.conda.selector.layout import front_would_do, lay_out
from isaforge.conda.selector.output import SelectorFolder
from isaforge.conda.selector.results import Selector, SelectorRequest, Slot
from isaforge.conda.selector.search import Search
from isaforge.conda.solver import Solver, System, UnsolvableError


def make_selector(request: SelectorRequest, folder: Path, progress: Progress = SILENT) -> Selector:
    """Find the newest build that runs at each level, and write the channel that selects it."""
    name, platform = name_in(request.spec), request.platform or host_platform()
    channels = _sources(request, folder, progress)
    # Whatever is configured, a selector is installed under strict priority, so that is audited.
    solver = Solver(channels, System(platform, cuda=request.cuda or ""), "strict")
    solver.require(request.spec)
    output = SelectorFolder(folder, name, platform)
    output.check()

    catalogue, auditor = Catalogue(solver), Auditor(progress)
    tiers = _tiers(request, catalogue, progress)
    pythons = _pythons(request, [build for tier in tiers for build in tier], solver, catalogue)
    searches = [
        Search(level, solver, catalogue, auditor, progress) for level in sorted(request.levels)
    ]
    # Most of the work is in the first tries, and together they keep the network and the cores busy.
    tries = (search.first_try(tiers[0], python) for search in searches for python in pythons)
    auditor.audit(record for environment in tries for record in environment)
    slots = [slot for search in searches for slot in _fill(search, tiers, pythons)]

    _require_an_answer(name, slots)
    with_files = any(
        CondaPackage(fetch_package(slot.build)).holds_files() for slot in slots if slot.build
    )
    gated_records = with_files or not all(map(front_would_do, slots))
    output.write(lay_out(name, slots, platform, gated_records=gated_records))
    chosen = dict.fromkeys(record for slot in slots for record in slot.environment)
    return Selector(
        name,
        folder.resolve(),
        tuple(channel.location for channel in channels),
        platform,
        tuple(slots),
        gated_records,
        output.recipe,
        audited=tuple(sorted(auditor.audits, key=str)),
        unanalysed=auditor.unanalysed(chosen),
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
    return (
        [*sorted(set(request.pythons), key=Version)] or [*catalogue.pythons_for(builds)] or [None]
    )


def _fill(search: Search, tiers: list[list[Record]], pythons: list[str | None]) -> list[Slot]:
    attempts = []
    for builds in tiers:
        attempts.append([search.best_of(builds, python) for python in pythons])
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
