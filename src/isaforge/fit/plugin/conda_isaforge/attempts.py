"""The solves that isaforge asks for, on the way to one request's answer."""

from __future__ import annotations

import copy
import io
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from typing import Any

from conda import exceptions
from conda.auxlib import NULL
from conda.base.constants import REPODATA_FN, UpdateModifier
from conda.base.context import context
from conda.core.prefix_data import PrefixData
from conda.history import History
from conda.models.match_spec import MatchSpec

from .catalogue import Catalogue
from .client import ask
from .packages import Packages, overridden
from .pins import pinning, pins_in_force

_OVERRIDE = "CONDA_OVERRIDE_ARCHSPEC"
_UNSOLVABLE = (
    exceptions.UnsatisfiableError,
    exceptions.SpecsConfigurationConflictError,
    exceptions.PackagesNotFoundError,
    exceptions.ResolvePackageNotFound,
)


class Attempts:
    """Each is made by a copy of the solver, since a solver has state."""

    under_way = False
    """A solver may start another in the middle of its work, which is part of the same attempt."""

    def __init__(self, solver: Any, options: dict[str, Any], backend_module: str) -> None:
        self._solver = solver
        self._options = options
        self._backend_module = backend_module
        self._packages = Packages(solver.prefix)
        self._installed = {each.name: each for each in PrefixData(solver.prefix).iter_records()}
        pins = pins_in_force(solver.prefix, searching=not solver.specs_to_remove)
        self._pins = [] if self._option("ignore_pinned") else pins
        self._updates_all = self._option("update_modifier") == UpdateModifier.UPDATE_ALL
        self._wanted = self._wanted_specs()
        self._outcomes: list[Any] = []
        """Each solution with the specs that it neutered, or the error that was raised."""
        self._index: Any = None

    def put_to_isaforge(self) -> dict[str, Any]:
        solver = self._solver
        moving = [spec.name for spec in solver.specs_to_add]
        return ask(
            "steer",
            {"solve": self._solve, "builds": self._builds, "fetch": self._packages.fetch},
            prefix=str(solver.prefix),
            installed=self._packages.installed(),
            specs=list(map(_plain, self._wanted.values())),
            pins=list(map(_plain, self._pins)),
            moving=[*moving, *self._installed] if self._updates_all else moving,
            removing=bool(solver.specs_to_remove),
        )

    def adopt(self, attempt: int) -> Any:
        """Make the outcome of an attempt the solver's own."""
        if isinstance(self._outcomes[attempt], Exception):
            raise self._outcomes[attempt]
        solution, self._solver.neutered_specs = self._outcomes[attempt]
        return solution

    def _wanted_specs(self) -> dict[str, Any]:
        """By name, what the user asks for now and has asked for before."""
        solver = self._solver
        history = History(solver.prefix).get_requested_specs_map()
        # `update --all` and the doctor's fix may leave a version that was typed, and any
        # command a build, which is how conda records a file that was installed by its path.
        is_free = self._updates_all or not solver.specs_to_add
        earlier = {
            name: MatchSpec(name) if is_free or spec.strictness == 3 else spec
            for name, spec in history.items()
            if self._options.get("prune") is not True
        }
        return earlier | {spec.name: spec for spec in solver.specs_to_add if "*" not in spec.name}

    def _solve(self, archspec: str, constraints: list[str], added: list[str]) -> dict[str, Any]:
        bounds = [MatchSpec(spec, optional=True) for spec in constraints]
        attempt = len(self._outcomes)
        try:
            with (
                _attempting(archspec),
                _hushed(attempt > 0),
                pinning(self._backend_module, self._pins, bounds),
            ):
                solver, solution = self._persist(bounds, added)
        except _UNSOLVABLE as error:
            self._outcomes.append(error)
            return {"attempt": attempt, "failure": str(error)}
        self._outcomes.append((solution, solver.neutered_specs))
        # A solver may meet a bound by removing what the user asked for.
        lost = (self._wanted.keys() & self._installed.keys()) - {each.name for each in solution}
        if bounds and lost and not solver.specs_to_remove:
            return {"attempt": attempt, "failure": f"it would remove {', '.join(sorted(lost))}"}
        return {"attempt": attempt, "records": self._packages.describe(solution)}

    def _persist(self, bounds: list[Any], added: list[str]) -> tuple[Any, Any]:
        """Solve as conda's commands do: frozen and with the short index, and then without."""
        given = {**self._options, "ignore_pinned": False}
        hasty = {**given, "should_retry_solve": True}  # which spares a slow account of a failure
        last = dict(hasty if bounds or added else given)
        index = self._solver._repodata_fn
        full = REPODATA_FN if index == "current_repodata.json" else index
        tries = [(index, hasty)] if index != full and not (bounds or added) else []
        if (
            self._option("update_modifier")
            == UpdateModifier.FREEZE_INSTALLED
            != context.update_modifier
        ):
            tries.append((full, hasty))
            last["update_modifier"] = UpdateModifier.UPDATE_SPECS
        for name, options in tries:
            with suppress(*_UNSOLVABLE):
                return self._solve_once(self._copy(name, bounds, added), options)
        return self._solve_once(self._copy(full, bounds, added), last)

    def _solve_once(self, solver: Any, options: dict[str, Any]) -> tuple[Any, Any]:
        try:
            return solver, solver.solve_final_state(**options)
        finally:
            # The classic solver returns its state here, and has no index to search.
            if hasattr(getattr(solver, "loaded_index", None), "search"):
                self._index = solver.loaded_index

    def _copy(self, index: str, bounds: list[Any], added: list[str]) -> Any:
        solver = copy.copy(self._solver)
        solver._repodata_fn, solver._pool_cache = index, {}
        solver.isaforge_bounds = [*self._pins, *bounds] if solver.specs_to_remove else bounds
        held = [
            (bound, self._installed[bound.name])
            for bound in bounds
            if bound.name in self._installed
        ]
        excluded = [bound.name for bound, record in held if not bound.match(record)]
        # An update never goes back a version, as a bound or a gate for another CPU may require.
        if solver._command == "update" and (excluded or self._has_foreign_gate()):
            solver._command = "install"
        # A solver leaves what is installed and pinned where it is, unless it is asked for.
        moving = [bound.name for bound, _ in held] if self._updates_all else excluded
        more = [
            *map(MatchSpec, added),
            *(self._wanted.get(name) or MatchSpec(name) for name in moving),
        ]
        more = [spec for spec in more if spec.name not in solver.specs_to_add_names]
        solver.specs_to_add_names = solver.specs_to_add_names.union(spec.name for spec in more)
        for name in {"specs_to_add", "unmerged_specs_to_add", "_unmerged_specs_to_add"} & vars(
            solver
        ).keys():
            setattr(solver, name, frozenset([*getattr(solver, name), *more]))
        return solver

    def _has_foreign_gate(self) -> bool:
        cpu = {
            "name": "__archspec",
            "version": "1",
            "build": os.environ[_OVERRIDE],
            "build_number": 0,
        }
        specs = (spec for record in self._installed.values() for spec in record.depends)
        return not all(
            MatchSpec(spec).match(cpu) for spec in specs if spec.startswith("__archspec")
        )

    def _builds(self, specs: list[str]) -> list[dict[str, Any]]:
        solver = self._solver
        named = filter(None, (spec.get_exact_value("channel") for spec in solver.specs_to_add))
        catalogue = Catalogue([*solver.channels, *named], solver.subdirs, self._index)
        return self._packages.describe(catalogue.search(specs))

    def _option(self, name: str) -> Any:
        given = self._options.get(name, NULL)
        return getattr(context, name) if given is NULL else given


def _plain(spec: Any) -> str:
    """A spec's name, version and build, which is all that isaforge compares."""
    parts = (spec.get_raw_value(field) or "*" for field in ("version", "build"))
    return " ".join([spec.name, *map(str, parts)])


@contextmanager
def _attempting(archspec: str) -> Iterator[None]:
    before = {_OVERRIDE: os.environ[_OVERRIDE]} if _OVERRIDE in os.environ else {}
    Attempts.under_way, os.environ[_OVERRIDE] = True, archspec
    try:
        yield
    finally:
        Attempts.under_way = False
        del os.environ[_OVERRIDE]
        os.environ.update(before)


@contextmanager
def _hushed(on: bool) -> Iterator[None]:
    """The user sees the first solve, and not its lines over again."""
    with ExitStack() as stack:
        if on:
            stack.enter_context(redirect_stdout(io.StringIO()))
            stack.enter_context(overridden(notify_outdated_conda=False))
            logging.disable(logging.WARNING)
            stack.callback(logging.disable, logging.NOTSET)
        yield
