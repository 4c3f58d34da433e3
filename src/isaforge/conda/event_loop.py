"""Waiting for py-rattler's coroutines, which finish on threads of its own."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

_T = TypeVar("_T")


def finish(coroutine: Coroutine[Any, Any, _T]) -> _T:
    """`asyncio.run`, but it also waits for the thread that brought the result to leave the loop.

    If Python exits while that thread is still inside, the process aborts.
    """
    with asyncio.Runner(loop_factory=_PatientLoop) as runner:
        return runner.run(coroutine)


class _PatientLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._visit = threading.RLock()
        super().__init__()

    def call_soon_threadsafe(self, *arguments: Any, **options: Any) -> asyncio.Handle:  # type: ignore[override]
        with self._visit:
            return super().call_soon_threadsafe(*arguments, **options)

    def close(self) -> None:
        with self._visit:
            super().close()
