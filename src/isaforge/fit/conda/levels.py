"""Packages that are published for several levels, and the ways in which solvers mistake them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from rattler import Version

from isaforge.base.errors import IsaforgeError
from isaforge.conda.channels.records import Record
from isaforge.fit.conda.catalogue import Catalogue, pins_exactly, uses_cuda
from isaforge.fit.conda.source import Request
from isaforge.fit.search.results import Amendment, Cause, Outlook
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import level_covering, level_name
from isaforge.isa.names import level_cpu
from isaforge.levels.names import CONDA_FORGE_GATE, level_tag, tagged_level


class Levels:
    def __init__(self, catalogue: Catalogue, request: Request, cpu: Cpu) -> None:
        self._catalogue = catalogue
        self._request = request
        self._cpu = cpu

    def packages_in(self, environment: Sequence[Record]) -> list[Record]:
        """Those that have builds by level, each stood for by the metapackage that pins it."""
        rivals = self._catalogue.rivals(environment)
        found = [build for build in environment if any(map(_is_gated, rivals[build]))]
        tops = []
        for build in found:  # which grows
            above = [other for other in environment if pins_exactly(other, build)]
            found += [other for other in above if other not in found]
            if not above or all(pins_exactly(build, other) for other in above):
                tops.append(build)
        return tops

    def known_to_gate(self) -> Cpu:
        """The CPU, under its level's name if conda-forge's gate has no build for its own."""
        gates = self._catalogue.builds(CONDA_FORGE_GATE)
        if not gates or any(_names(gate, self._cpu.archspec) for gate in gates):
            return self._cpu
        return replace(self._cpu, archspec=level_cpu(self._cpu.level).archspec)

    def shunned_versions(self, chosen: Record) -> list[str]:
        """The newer versions that have a build for the CPU, which `track_features` hides."""
        catalogue = self._catalogue
        if chosen in self._request.settled:
            return []
        # To prefer a build that uses this machine's GPU is what the features are tracked for.
        for_gpu = any(part.needs("__cuda") for part in catalogue.parts(chosen))
        versions = {
            build.version
            for build in catalogue.rivals([chosen])[chosen]
            if Version(build.version) > Version(chosen.version)
            and self._request.admits(build)
            and any(part.track_features for part in catalogue.parts(build))
            and not self._cpu.lacks(catalogue.claimed(build))
            and (uses_cuda(build) or not for_gpu)
        }
        return sorted(versions, key=Version, reverse=True)

    def pins(self, environment: Sequence[Record], bounds: Sequence[str]) -> Iterator[Amendment]:
        """What keeps a solver on a newer machine from taking the builds of a higher level."""
        catalogue = self._catalogue
        request = replace(self._request, pins=[*self._request.pins, *bounds])
        for chosen in self.packages_in(environment):
            is_shunned = any(part.track_features for part in catalogue.parts(chosen))
            rivals = (
                catalogue.builds(chosen.name) if is_shunned else catalogue.rivals([chosen])[chosen]
            )
            beyond = (each for each in rivals if self._cpu.lacks(catalogue.claimed(each)))
            if ranked := catalogue.ranked(filter(request.admits, beyond)):
                level = level_name(level_covering(catalogue.claimed(ranked[0])))
                why = Outlook("no", doubt=f"has a build for {level}, which newer machines take")
                yield Amendment("bound", chosen.name, _at_its_level(chosen), Cause(ranked[0], why))


def _is_gated(build: Record) -> bool:
    return bool(build.claimed or build.needs(CONDA_FORGE_GATE))


def _names(gate: Record, archspec: str) -> bool:
    virtual = replace(gate, name="__archspec", version="1", build=archspec)
    with suppress(IsaforgeError):
        return any(map(virtual.matches, gate.needs("__archspec")))
    return False


def _at_its_level(build: Record) -> str:
    """A gate cannot be held at a lower level than the CPU's, so a pin has to name the build."""
    level = tagged_level(build.build)
    if level is None:
        return build.exact
    return f"{build.name} >={build.version} *{level_tag(level)}*"
