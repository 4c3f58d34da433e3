"""Waiting for a server, and giving that up at once on Ctrl-C.

Nothing can wake a thread that is blocked in a name look-up, a handshake or a read. So each exchange
has a thread of its own, which is left behind when its caller is interrupted.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from typing import Any, TypeVar

from urllib3 import Retry

from isaforge.base.pool import is_cancelled

_T = TypeVar("_T")

_POLL_SECONDS = 0.1


class _Exchange(threading.Thread):
    def __init__(self, work: Callable[[], Any]) -> None:
        super().__init__(name="isaforge-network", daemon=True)
        self.outcome: Future[Any] = Future()
        self.is_abandoned = False
        self._work = work

    def run(self) -> None:
        try:
            self.outcome.set_result(self._work())
        except BaseException as error:
            self.outcome.set_exception(error)


def interruptibly(work: Callable[[], _T]) -> _T:
    """Call `work`. Stop waiting for it on Ctrl-C, or when the caller's `WorkerPool` is left."""
    exchange = _Exchange(work)
    try:
        while not is_cancelled():
            if exchange.ident is None:
                exchange.start()
            if wait([exchange.outcome], _POLL_SECONDS).done:
                result: _T = exchange.outcome.result()
                return result
        raise CancelledError
    finally:
        exchange.is_abandoned = True


def stop_if_abandoned() -> None:
    """End an exchange for which no one is waiting any more."""
    thread = threading.current_thread()
    if isinstance(thread, _Exchange) and thread.is_abandoned:
        raise CancelledError


class InterruptibleRetry(Retry):
    """It starts no new attempt after an interrupt."""

    def sleep(self, response: Any = None) -> None:
        super().sleep(response)
        stop_if_abandoned()
