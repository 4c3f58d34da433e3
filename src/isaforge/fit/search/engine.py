"""The search: solve, audit, find a way round each package that does not run, and solve again."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator, MutableMapping, Sequence
from typing import Generic

from isaforge.base.progress import SILENT, Progress
from isaforge.fit.search.backend import Backend, ConflictError
from isaforge.fit.search.blame import chains_to
from isaforge.fit.search.releases import Releases
from isaforge.fit.search.results import Amendment, Cause, Fitted, P, Unfit

Changes = tuple[Amendment, ...]

_DEEPEST = 8
"""How many offenders may follow one from another, each brought by the way round the last."""


def search(
    backend: Backend[P],
    *,
    allow: Collection[str] = (),
    guesses: MutableMapping[str, str] | None = None,
    progress: Progress = SILENT,
) -> Fitted[P]:
    """The fewest changes with which the back end's requests run.

    A package that no change avoids stays, is reported as unfit, and does not keep the others from
    being fitted. Raises `ConflictError` if the requests cannot be solved as they are.

    `guesses` holds, by name, the version that ran in a like search. It is tried first, and updated.
    """
    return _Search(backend, allow, {} if guesses is None else guesses, progress).run()


class _Search(Generic[P]):
    def __init__(
        self,
        backend: Backend[P],
        allow: Collection[str],
        guesses: MutableMapping[str, str],
        progress: Progress,
    ) -> None:
        self._backend = backend
        self._allow = allow
        self._guesses = guesses
        self._progress = progress
        self._solve = functools.cache(self._solve_afresh)
        self._judge = functools.cache(backend.judge)
        self._releases: dict[str, Releases[P]] = {}
        self._own_builds: dict[str, dict[str, str]] = {}
        self._ruled_out: dict[str, tuple[P, str]] = {}

    def run(self) -> Fitted[P]:
        changes: Changes = ()
        hopeless: set[str] = set()
        while open_ := [each for each in self._offenders(changes) if each.name not in hopeless]:
            cured = self._cure(open_[0], changes, ())
            if cured is None:
                hopeless.add(open_[0].name)
            else:
                changes = cured
        changes = self._pruned(changes)
        packages = self._environment(changes)
        outlooks = self._judge(packages)
        failing = [each for each in packages if outlooks[each].runs == "no"]
        return Fitted(
            packages,
            changes,
            {each.name: outlooks[each] for each in packages},
            tuple(self._unfit(each, packages) for each in failing if each.name not in self._allow),
            tuple(Cause(each, outlooks[each]) for each in failing if each.name in self._allow),
        )

    def _cure(self, offender: P, changes: Changes, trail: tuple[P, ...]) -> Changes | None:
        """Changes that avoid `offender`, and bring no other package that does not run."""
        if offender in trail or len(trail) == _DEEPEST:
            return None
        self._progress.note(f"Looking for a way round {offender.name} {offender.version}")
        others = {each.name for each in self._offenders(changes)} - {offender.name}
        for way in self._ways_round(offender, changes):
            attempt: Changes | None = way
            while attempt is not None and self._solvable(attempt):
                brought = [each for each in self._offenders(attempt) if each.name not in others]
                if not brought:
                    return attempt
                attempt = self._cure(brought[0], attempt, (*trail, offender))
        return None

    def _ways_round(self, offender: P, changes: Changes) -> Iterator[Changes]:
        """Each is `changes` and something more. Those that give the newest environment lead."""
        environment = self._environment(changes)
        cause = Cause(offender, self._judge(environment)[offender])
        releases = self._releases_of(offender)
        releases.condemn(offender)
        for change in self._backend.own_builds(cause, environment):
            yield (way := (*changes, change))
            tried = self._own_builds.setdefault(offender.name, {})
            tried[change.spec] = self._shortcoming(way, environment)

        newer = releases.newer(offender, environment)
        upward = list(self._keeping_to(newer, offender, cause, changes)) if newer else []
        harmless = [way for way in upward if not self._lowered(environment, self._environment(way))]
        yield from harmless
        if older := releases.older(offender, environment, self._guesses.get(offender.name)):
            self._guesses[offender.name] = older.version
            yield from self._keeping_to(older, offender, cause, changes)
        yield from (way for way in upward if way not in harmless)
        if offender.name not in self._backend.requested:
            yield from self._doing_without(offender, cause, changes)

    def _shortcoming(self, way: Changes, before: Sequence[P]) -> str:
        """Why the last of these changes did not help."""
        if not self._solvable(way):
            return f"{way[-1].spec} cannot be installed with the rest"
        outlooks = self._judge(self._environment(way))
        new = (Cause(each, outlooks[each]) for each in self._offenders(way) if each not in before)
        return next((each.reason for each in new), f"{way[-1].spec} does not take its place")

    def _keeping_to(
        self, good: P, offender: P, cause: Cause, changes: Changes
    ) -> Iterator[Changes]:
        releases = self._releases_of(good)
        avoid = dict.fromkeys(
            [offender, *releases.just_above(good), *releases.failing_beside(good)]
        )
        for spec in self._backend.bounds(good, list(avoid)):
            way = _with_bound(changes, Amendment("bound", good.name, spec, cause))
            if isinstance(conflict := self._solve(way, ()), ConflictError):
                self._ruled_out.setdefault(good.name, (good, conflict.message))
            else:
                yield way

    def _doing_without(self, offender: P, cause: Cause, changes: Changes) -> Iterator[Changes]:
        """Hold back whatever brings the offender, to the releases that did not need it yet."""
        found = self._solve(changes, (offender.name,))
        if isinstance(found, ConflictError):
            return
        before = {each.name: each for each in self._environment(changes)}
        way = changes
        for package in found:
            if (was := before.get(package.name, package)) != package:
                avoid = [was, *self._releases_of(was).just_above(package)]
                for spec in self._backend.bounds(package, avoid)[:1]:
                    way = _with_bound(way, Amendment("bound", package.name, spec, cause))
        yield way

    def _pruned(self, changes: Changes) -> Changes:
        """Without each change that the others have made needless."""
        wanted = set(self._environment(changes))
        for change in changes:
            rest = tuple(each for each in changes if each is not change)
            if self._solvable(rest) and set(self._environment(rest)) == wanted:
                changes = rest
        return changes

    def _unfit(self, package: P, environment: tuple[P, ...]) -> Unfit:
        graph = {each.name: set(self._backend.dependencies(each)) for each in environment}
        runs, conflict = self._ruled_out.get(package.name, (None, None))
        return Unfit(
            Cause(package, self._judge(environment)[package]),
            chains_to(package.name, self._backend.requested, graph),
            self._releases_of(package).failed,
            runs,
            conflict,
            tuple(self._own_builds.get(package.name, {}).values()),
        )

    def _offenders(self, changes: Changes) -> list[P]:
        environment = self._environment(changes)
        outlooks = self._judge(environment)
        failing = (each for each in environment if outlooks[each].runs == "no")
        return [each for each in failing if each.name not in self._allow]

    def _lowered(self, before: Sequence[P], after: Sequence[P]) -> bool:
        was = {each.name: each for each in before}
        return any(self._backend.is_older(each, was.get(each.name, each)) for each in after)

    def _releases_of(self, package: P) -> Releases[P]:
        if package.name not in self._releases:
            self._releases[package.name] = Releases(self._backend, package)
        return self._releases[package.name]

    def _solvable(self, changes: Changes) -> bool:
        return not isinstance(self._solve(changes, ()), ConflictError)

    def _environment(self, changes: Changes) -> tuple[P, ...]:
        found = self._solve(changes, ())
        if isinstance(found, ConflictError):
            raise found
        return found

    def _solve_afresh(
        self, changes: Changes, without: tuple[str, ...]
    ) -> tuple[P, ...] | ConflictError:
        try:
            return tuple(self._backend.solve(changes, without))
        except ConflictError as conflict:
            return conflict


def _with_bound(changes: Changes, bound: Amendment) -> Changes:
    """A package has one bound, which keeps the cause that first called for it."""
    for each in changes:
        if (each.kind, each.name) == ("bound", bound.name):
            renewed = Amendment("bound", bound.name, bound.spec, each.cause)
            return tuple(renewed if other is each else other for other in changes)
    return (*changes, bound)
