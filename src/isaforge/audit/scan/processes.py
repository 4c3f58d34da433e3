"""When the analysis of a binary is worth a process of its own.

The sweep releases the GIL but the rules do not, so a long audit hands its binaries to the pool's
processes.
"""

from __future__ import annotations

import time
from pickle import PickleBuffer
from typing import Any

from isaforge.audit.analysis.binary import audit_binary
from isaforge.audit.results import BinaryAudit
from isaforge.base.pool import WorkerDiedError, WorkerPool

_SECONDS_ALONE = 0.4
"""An audit that is over by then would only be slowed by starting processes."""
_BYTES_ALONE = 64 << 20
"""With so much other work in sight it will not be, and holding the GIL would stall that work."""
_SMALLEST_SENT = 64 << 10
"""A process takes 25 MB, which any number of smaller binaries would not repay."""
_LARGEST_SENT = 96 << 20


class AnalysisProcesses:
    """Gives each thread that calls `audit` a process, once there is enough to do."""

    def __init__(self, pool: WorkerPool, jobs: int) -> None:
        self._pool = pool
        self._may_share = jobs > 1
        self._seconds = 0.0
        self._expected = 0

    def expect(self, size: int) -> None:
        """Hear of a binary that is on its way."""
        self._expected += size

    def audit(self, data: memoryview, **options: Any) -> BinaryAudit:
        """The options are those of `audit_binary`."""
        busy = self._seconds >= _SECONDS_ALONE or self._expected - len(data) >= _BYTES_ALONE
        if busy and self._may_share and _SMALLEST_SENT <= len(data) <= _LARGEST_SENT:
            sent = PickleBuffer(data)
            try:
                return self._pool.in_process(_audit_sent, sent, options)
            except WorkerDiedError:
                self._may_share = False  # whatever stopped it shows itself here, or does not matter
            finally:
                # Left in an error's traceback with `data`, it crashes CPython's collector.
                sent.release()
        start = time.thread_time()
        try:
            return audit_binary(data, **options)
        finally:
            self._seconds += time.thread_time() - start


def _audit_sent(data: bytes, options: dict[str, Any]) -> BinaryAudit:
    return audit_binary(data, **options)
