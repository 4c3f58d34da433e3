"""What the search asks of a package ecosystem."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Protocol

from isaforge.base.errors import IsaforgeError
from isaforge.fit.search.results import Amendment, Cause, Outlook, P


class ConflictError(IsaforgeError):
    """No set of packages satisfies the requests. The message is the solver's account of why."""


class Backend(Protocol[P]):
    """One list of requests, a solver for them, and the CPUs that the result must run on."""

    @property
    def requested(self) -> Collection[str]:
        """The names of the packages that the user asked for."""

    def solve(self, changes: Sequence[Amendment], without: Collection[str] = ()) -> Sequence[P]:
        """What an installer would choose with these changes, and none of the names `without`.

        Raises `ConflictError` if there is no such environment.
        """

    def judge(self, environment: Sequence[P]) -> Mapping[P, Outlook]:
        """The outlook of each package, beside the others."""

    def probe(self, build: P, environment: Sequence[P]) -> Outlook:
        """The outlook of a build in place of its namesake, at the price of one download."""

    def releases(self, package: P) -> Sequence[Sequence[P]]:
        """Each version of a package that the target could install, the newest first.

        A version is its builds that are worth an audit, the best first. The package's own version
        is among them.
        """

    def bounds(self, good: P, avoid: Sequence[P]) -> Sequence[str]:
        """Specs that admit `good` and none of the builds `avoid`, the one to try first leading."""

    def own_builds(self, cause: Cause, environment: Sequence[P]) -> Iterable[Amendment]:
        """The `add` and `swap` changes that may bring the project's own build for old CPUs."""

    def dependencies(self, package: P) -> Iterable[str]:
        """The names of the packages that it may bring."""

    def is_older(self, one: P, other: P) -> bool:
        """Whether the version of `one` is below that of its namesake `other`."""
