"""conda's solvers, each made to solve until isaforge is content with the result."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Sequence
from typing import Any

from conda.base.context import context

from . import memory
from .client import heed, is_active, warn_of_failure


def steered(solver: Any) -> Any:
    """The same plugin, with a subclass for its back end."""
    return dataclasses.replace(solver, backend=_subclass(solver.backend))


@functools.cache
def _subclass(backend: Any) -> Any:
    # No __init__ here: conda reads its signature to learn what the solver can do.
    class Steered(backend):
        isaforge_bounds: Sequence[Any] = ()

        def solve_final_state(self, *arguments: Any, **options: Any) -> Any:
            plain = super().solve_final_state
            try:
                from .attempts import Attempts

                answer = None
                if is_active() and not Attempts.under_way:
                    given = inspect.signature(plain).bind(*arguments, **options).arguments
                    attempts = Attempts(self, dict(given), backend.__module__)
                    answer = attempts.put_to_isaforge()
            except Exception as error:
                warn_of_failure(error)
                answer = None
            if answer is None:
                return plain(*arguments, **options)
            heed(answer)
            solution = attempts.adopt(answer["attempt"])
            if answer["files"] is not None:
                memory.expect(self.prefix, solution, answer["files"])
            return solution

        def solve_for_transaction(self, *arguments: Any, **options: Any) -> Any:
            transaction = super().solve_for_transaction(*arguments, **options)
            if transaction.nothing_to_do and not (context.dry_run or context.download_only):
                memory.write(self.prefix)
            return transaction

        def _run_sat(self, state: Any) -> Any:
            """The classic solver drops pins in `update --all` and `remove`, so they go here too."""
            bounds = {f"bound {bound}": bound for bound in self.isaforge_bounds}
            state.specs_map.update(bounds)
            try:
                return super()._run_sat(state)
            finally:
                for key in bounds:
                    del state.specs_map[key]

        def _collect_all_metadata(self, *arguments: Any, **options: Any) -> Any:
            self.loaded_index = super()._collect_all_metadata(*arguments, **options)
            return self.loaded_index

    return type(backend.__name__, (Steered,), {"__module__": backend.__module__})
