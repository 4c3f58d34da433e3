"""The one worker pool: threads, each of which can hand work to a process of its own.

The processes are plain children. `multiprocessing` would either fork a process that has threads,
or import the caller's main script again.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import sysconfig
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

from isaforge.base.process import own_module, started
from isaforge.base.scratch import remove_scratch, scratch_folder

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_this_thread = threading.local()


class WorkerDiedError(Exception):
    """A worker process could not be started, or ended without an answer."""


class WorkerPool(ThreadPoolExecutor):
    """Leaving its `with` block drops the work that has not begun, stops its downloads, and kills
    its processes."""

    def __init__(self, jobs: int | None = None) -> None:
        sysconfig.get_config_vars()  # before Python 3.12, threads that race to read them first fail
        pools = (*getattr(_this_thread, "pools", ()), self)
        super().__init__(jobs or core_count(), "isaforge", setattr, (_this_thread, "pools", pools))
        self.closed = False
        self._workers: dict[int, subprocess.Popen[bytes]] = {}
        self._cleanup = ExitStack()
        self._lock = threading.Lock()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.closed = True
            for worker in self._workers.values():
                worker.kill()
        self.shutdown(cancel_futures=True)
        with suppress(OSError):
            self._cleanup.close()

    def in_process(self, work: Callable[..., _Result], *arguments: object) -> _Result:
        """Call `work` in this thread's process, where it holds no GIL of ours and may crash."""
        try:
            worker = self._worker()
            assert worker.stdin and worker.stdout
            pickle.dump((work, arguments), worker.stdin, protocol=5)
            worker.stdin.flush()
            answer: tuple[_Result, Exception | None] = pickle.load(worker.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            with self._lock:
                if dead := self._workers.pop(threading.get_ident(), None):
                    dead.kill()
            raise CancelledError if self.closed else WorkerDiedError from None
        result, error = answer
        if error:
            raise error
        return result

    def _worker(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self.closed:
                raise CancelledError
            if (thread := threading.get_ident()) not in self._workers:
                self._workers[thread] = _start_worker(self._cleanup)
            return self._workers[thread]


class Budget:
    """Bytes that threads take and give back. More than all of it is granted to one at a time."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._taken = 0
        self._changed = threading.Condition()

    def take(self, size: int) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._taken or self._taken + size <= self._limit)
            self._taken += size

    def give_back(self, size: int) -> None:
        with self._changed:
            self._taken -= size
            self._changed.notify_all()


def is_cancelled() -> bool:
    """Whether this thread works for a pool that has been left, or for one inside such a pool."""
    return any(pool.closed for pool in getattr(_this_thread, "pools", ()))


def core_count() -> int:
    """The cores that this process may use, which a container or a batch system may limit."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_ahead(
    pool: Executor, work: Callable[[_Item], _Result], items: Iterable[_Item], ahead: int
) -> Generator[_Result]:
    """`pool.map`, but never more than `ahead` items beyond the result that is due next."""
    begun: deque[Future[_Result]] = deque()
    try:
        for item in items:
            begun.append(pool.submit(work, item))
            if len(begun) > ahead:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        for future in begun:
            future.cancel()


def _start_worker(cleanup: ExitStack) -> subprocess.Popen[bytes]:
    worker = started(
        [*own_module(__name__), cleanup.enter_context(scratch_folder())],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,
    )
    return cleanup.enter_context(worker)


def _serve(scratch: str) -> None:
    """Answer requests. When the other end closes, as it does when it dies, end at once."""
    requests: SimpleQueue[tuple[Callable[..., Any], tuple[object, ...]]] = SimpleQueue()

    def answer() -> None:
        work, arguments = requests.get()
        try:
            outcome = work(*arguments), None
        except Exception as error:
            outcome = None, error  # type: ignore[assignment]
        pickle.dump(outcome, answers)
        answers.flush()

    def until_it_fails(step: Callable[[], None]) -> None:
        try:
            while True:
                step()
        finally:
            remove_scratch(Path(scratch))
            os._exit(1)

    answers, sys.stdout, tempfile.tempdir = sys.stdout.buffer, sys.stderr, scratch
    threading.Thread(target=until_it_fails, args=[answer]).start()
    until_it_fails(lambda: requests.put(pickle.load(sys.stdin.buffer)))


if __name__ == "__main__":
    _serve(sys.argv[1])
