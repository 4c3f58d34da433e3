"""Auditing the other releases of a package that does not run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Generic

from isaforge.fit.search.backend import Backend
from isaforge.fit.search.bisection import newest_passing
from isaforge.fit.search.results import P

_CHEAP_TO_TRY_ALL = 100 << 20
"""Bytes. Where bisection finds nothing, the releases that it skipped are tried up to this size."""


class Releases(Generic[P]):
    """The releases of one package, the newest first, and what is known of their builds."""

    def __init__(self, backend: Backend[P], package: P) -> None:
        self._backend = backend
        self._releases = backend.releases(package)
        self._runs: dict[P, bool] = {}
        self._budget = _CHEAP_TO_TRY_ALL

    @property
    def failed(self) -> tuple[str, ...]:
        """The versions of which a build was audited, and does not run."""
        builds = (build for release in self._releases for build in release)
        return tuple(dict.fromkeys(each.version for each in builds if self._fails(each)))

    def condemn(self, build: P) -> None:
        """Note that a build does not run beside the others, whatever it does alone."""
        self._runs[build] = False

    def newer(self, offender: P, environment: Sequence[P]) -> P | None:
        """The newest build that runs, of the versions above the offender's."""
        above = [each for each in self._releases if self._backend.is_older(offender, each[0])]
        return self._newest_running(above, environment, None)

    def older(self, offender: P, environment: Sequence[P], guess: str | None) -> P | None:
        """The newest build that runs, of the offender's version and those below it."""
        rest = [each for each in self._releases if not self._backend.is_older(offender, each[0])]
        return self._newest_running(rest, environment, guess)

    def just_above(self, build: P) -> list[P]:
        """A build of the next version, if there is one."""
        above = [each[0] for each in self._releases if self._backend.is_older(build, each[0])]
        return above[-1:]

    def failing_beside(self, build: P) -> list[P]:
        """The builds of the same version that are known not to run."""
        return [each for each in self._runs if each.version == build.version and self._fails(each)]

    def _newest_running(
        self, releases: Sequence[Sequence[P]], environment: Sequence[P], guess: str | None
    ) -> P | None:
        def running(index: int) -> P | None:
            return next((each for each in releases[index] if self._try(each, environment)), None)

        versions = [release[0].version for release in releases]
        found = newest_passing(versions, lambda index: running(index) is not None, guess)
        if found is not None:
            return running(found)
        typical = max((each.size or 0 for each in self._runs), default=0) or _CHEAP_TO_TRY_ALL
        for index, release in enumerate(releases):
            cost = sum(each.size or typical for each in release if each not in self._runs)
            if cost > self._budget:
                break
            self._budget -= cost
            if build := running(index):
                return build
        return None

    def _try(self, build: P, environment: Sequence[P]) -> bool:
        if build not in self._runs:
            self._runs[build] = self._backend.probe(build, environment).runs in ("yes", "unsure")
        return self._runs[build]

    def _fails(self, build: P) -> bool:
        return self._runs.get(build) is False
