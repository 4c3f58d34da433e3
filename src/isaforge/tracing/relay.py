"""Standing in for a command towards the shell that started us."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_RELAYED = "HUP INT QUIT TERM USR1 USR2 ALRM WINCH TSTP TTIN TTOU CONT RTMIN"
_SENT_BY_KERNEL = 0x80


class SignalRelay:
    """Passes on to a command the signals that are sent to this process, if it is `active`."""

    def __init__(self, active: bool) -> None:
        self._signals = {signal.Signals[f"SIG{name}"] for name in _RELAYED.split() if active}
        self._mask: set[int | signal.Signals] = set()

    def __enter__(self) -> SignalRelay:
        # Blocked before any thread starts, so that in every thread they wait for `_relay`.
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, self._signals)
        return self

    def __exit__(self, *_: object) -> None:
        self.unblock()

    def unblock(self) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    @contextmanager
    def to(self, process: int) -> Iterator[None]:
        if not self._signals or process <= 1:
            yield
            return
        thread = threading.Thread(target=self._relay, args=[process], daemon=True)
        thread.start()
        try:
            yield
        finally:
            signal.pthread_kill(thread.ident or 0, signal.SIGRTMIN)
            thread.join()

    def stop_too(self, number: int) -> None:
        """The command has stopped. A shell takes the terminal back only when we have as well."""
        if number in self._signals:
            os.kill(os.getpid(), signal.SIGSTOP)

    def wait_for(self, process: int) -> int:
        """The exit status of a command that this process does not trace."""
        while os.WIFSTOPPED(status := os.waitpid(process, os.WUNTRACED)[1]):
            self.stop_too(os.WSTOPSIG(status))
        return os.waitstatus_to_exitcode(status)

    def _relay(self, process: int) -> None:
        while (info := signal.sigwaitinfo(self._signals)).si_pid != os.getpid():
            # The terminal signals the command itself, but hangs up on a session's leader alone.
            if info.si_code != _SENT_BY_KERNEL or info.si_signo == signal.SIGHUP:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(process, info.si_signo)
