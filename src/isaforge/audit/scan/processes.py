"""Spreading the analysis of binaries over cores.

The sweep releases the GIL but the rules do not, so a long audit hands its binaries to helper
processes. They are plain subprocesses: multiprocessing would either fork a process that has
threads, or import the caller's main script again.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from isaforge.audit.analysis.binary import audit_binary
from isaforge.audit.results import BinaryAudit
from isaforge.base.errors import IsaforgeError

_SECONDS_ALONE = 0.4
"""An audit that is over by then would only be slowed by starting helpers."""
_BYTES_ALONE = 64 << 20
"""With so much other work in sight it will not be, and holding the GIL would stall that work."""
_SMALLEST_SENT = 64 << 10
"""A helper takes 25 MB, which any number of smaller binaries would not repay."""
_LARGEST_SENT = 96 << 20


class AnalysisProcesses:
    """Gives each thread that calls `audit` a helper process, once there is enough to do."""

    def __init__(self, jobs: int) -> None:
        self._may_share = jobs > 1
        self._seconds = 0.0
        self._expected = 0
        self._helpers: dict[int, subprocess.Popen[bytes]] = {}

    def expect(self, size: int) -> None:
        """Hear of a binary that is on its way."""
        self._expected += size

    def audit(self, data: memoryview, accept: Sequence[str]) -> BinaryAudit:
        busy = self._seconds >= _SECONDS_ALONE or self._expected - len(data) >= _BYTES_ALONE
        if busy and self._may_share and _SMALLEST_SENT <= len(data) <= _LARGEST_SENT:
            try:
                return self._ask_helper(data, accept)
            except (OSError, EOFError, pickle.UnpicklingError):
                self._may_share = False  # whatever stopped it shows itself here, or does not matter
        start = time.thread_time()
        try:
            return audit_binary(data, accept=accept)
        finally:
            self._seconds += time.thread_time() - start

    def close(self) -> None:
        for helper in self._helpers.values():
            helper.kill()
            with suppress(OSError):
                helper.communicate()

    def _ask_helper(self, data: memoryview, accept: Sequence[str]) -> BinaryAudit:
        thread = threading.get_ident()
        if thread not in self._helpers:
            self._helpers[thread] = _start_helper()
        requests, answers = self._helpers[thread].stdin, self._helpers[thread].stdout
        assert requests and answers
        pickle.dump((len(data), accept), requests)
        requests.write(data)
        requests.flush()
        answer: BinaryAudit | IsaforgeError = pickle.load(answers)
        if isinstance(answer, IsaforgeError):
            raise answer
        return answer


def _start_helper() -> subprocess.Popen[bytes]:
    # -P keeps the working folder, which may be what is audited, off the helper's import path.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,
    )


def _serve() -> None:
    """Answer requests until the other end closes, as it does when it dies."""
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    while True:
        size, accept = pickle.load(requests)
        try:
            pickle.dump(audit_binary(requests.read(size), accept=accept), answers)
        except IsaforgeError as error:
            pickle.dump(IsaforgeError(error.message), answers)
        answers.flush()


if __name__ == "__main__":
    with suppress(EOFError):
        _serve()
