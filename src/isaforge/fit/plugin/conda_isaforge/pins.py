"""Solvers have no way to take a constraint, but each reads the pins through one function."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from conda.core import solve
from conda.models.match_spec import MatchSpec

from .client import ServiceError

_MARK = "# isaforge: "


def pins_in_force(prefix: str, *, searching: bool) -> list[Any]:
    """A search is free of our own, since it finds them anew."""
    pins, path = list(solve.get_pinned_specs(prefix)), Path(prefix, "conda-meta", "pinned")
    text = path.read_text(errors="replace") if searching and path.exists() else ""
    for line in text.splitlines():
        if _MARK in line and (spec := line.partition("#")[0].strip()):
            pins.remove(MatchSpec(spec, optional=True))
    return pins


@contextmanager
def pinning(backend_module: str, users: Iterable[Any], bounds: Iterable[Any]) -> Iterator[None]:
    package = backend_module.rpartition(".")[0]
    reader = solve if backend_module == solve.__name__ else sys.modules.get(f"{package}.state")
    read_pins, pins = solve.get_pinned_specs, _merged(users, bounds)
    if getattr(reader, "get_pinned_specs", None) is not read_pins:
        raise ServiceError(f"the solver {package} cannot be steered")
    vars(reader)["get_pinned_specs"] = lambda prefix: pins
    try:
        yield
    finally:
        vars(reader)["get_pinned_specs"] = read_pins


def _merged(users: Iterable[Any], bounds: Iterable[Any]) -> tuple[Any, ...]:
    """One pin for each name, as solvers keep them. Where two cannot be joined, the user's holds."""
    pins = {pin.name: pin for pin in users}
    for bound in bounds:
        pin = pins.setdefault(bound.name, bound)
        if pin is not bound and not pin.is_name_only_spec:  # which freezes its package
            with suppress(ValueError):
                (pins[bound.name],) = MatchSpec.merge([pin, bound])
    return tuple(pins.values())
