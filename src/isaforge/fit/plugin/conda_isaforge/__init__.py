"""The conda plugin, which runs in conda's own Python and imports nothing of isaforge.

conda loads this file for every command, so each hook imports what it needs only when it is called.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import Any

from conda.plugins import hookimpl, types


@hookimpl
def conda_settings() -> Iterator[Any]:
    from conda.common.configuration import PrimitiveParameter, SequenceParameter

    text = PrimitiveParameter("", element_type=str)
    for name, parameter, description in (
        ("enabled", PrimitiveParameter(True, element_type=bool), "Keep to builds that run."),
        ("cpu", text, "The CPU to install for, in any form that `isaforge --cpu` takes."),
        ("allow", SequenceParameter(text), "Packages to install whatever their verdict."),
        ("command", text, "The path of the isaforge program."),
    ):
        yield types.CondaSetting(f"isaforge_{name}", description, parameter)


@hookimpl(wrapper=True)
def conda_solvers() -> Generator[None, list[Any], list[Any]]:
    offered = yield
    try:
        from .solving import steered

        return [[steered(solver) for solver in solvers] for solvers in offered]
    except Exception as error:
        _give_up(error)
        return offered


@hookimpl(optionalhook=True)
def conda_pre_transaction_actions() -> Iterator[Any]:
    try:
        from .transactions import CheckCpu

        yield types.CondaPreTransactionAction("isaforge-check", CheckCpu)
    except Exception as error:
        _give_up(error)


@hookimpl(optionalhook=True)
def conda_post_transaction_actions() -> Iterator[Any]:
    try:
        from .transactions import RememberCpu

        yield types.CondaPostTransactionAction("isaforge-remember", RememberCpu)
    except Exception as error:
        _give_up(error)


@hookimpl
def conda_health_checks() -> Iterator[Any]:
    try:
        from .doctor import health_check

        yield health_check()
    except Exception as error:
        _give_up(error)


def _give_up(error: Exception) -> None:
    from .client import warn_of_failure

    warn_of_failure(error)
