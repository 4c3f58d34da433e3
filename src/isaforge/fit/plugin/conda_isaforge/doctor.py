"""`conda doctor cpu`, and its fix."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from conda.base.constants import UpdateModifier
from conda.base.context import context
from conda.core.prefix_data import PrefixData
from conda.models.channel import Channel
from conda.plugins.types import CondaHealthCheck

from .catalogue import channels_of
from .client import ask, is_active, warn_of_failure
from .packages import Packages

# ruff: noqa: T201

OK_MARK, X_MARK = "\N{WHITE HEAVY CHECK MARK}", "\N{CROSS MARK}"


def health_check() -> Any:
    fields = {
        "name": "cpu",
        "action": _check,
        "fixer": _fix,
        "summary": "Find the packages that will not run on the environment's CPU",
        "fix": "Replace them with the newest builds that do",
    }
    known = {field.name for field in dataclasses.fields(CondaHealthCheck)}  # fixes came in 26.1
    return CondaHealthCheck(**{name: value for name, value in fields.items() if name in known})


def _check(prefix: str, verbose: bool) -> None:
    if answer := _examine(prefix):
        mark = OK_MARK if answer["runs"] else X_MARK
        print(mark, answer["refusal"] or "\n".join(answer["notes"]), end="\n\n")


def _fix(prefix: str, arguments: object, confirm: Callable[[str], None]) -> int:
    answer = _examine(prefix)
    if not answer or answer["runs"]:
        return 0
    sources = channels_of(PrefixData(prefix).iter_records())
    channels = list(map(Channel, dict.fromkeys([*context.channels, *sources])))
    backend = context.plugin_manager.get_cached_solver_backend()
    solver = backend(prefix, channels, context.subdirs, command="install")
    transaction = solver.solve_for_transaction(update_modifier=UpdateModifier.FREEZE_INSTALLED)
    if not transaction.nothing_to_do:
        transaction.print_transaction_summary()
        confirm("Replace these packages?")
        transaction.download_and_extract()
        transaction.execute()
    answer = _examine(prefix)
    return 0 if answer and answer["runs"] else 1


def _examine(prefix: str) -> dict[str, Any] | None:
    if not is_active():
        return None
    try:
        packages = Packages(prefix)
        calls = {"fetch": packages.fetch}
        return ask("examine", calls, prefix=str(prefix), installed=packages.installed())
    except Exception as error:
        warn_of_failure(error)
        return None
