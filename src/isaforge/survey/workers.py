"""Sharing a survey's files among this machine's cores, or among a Dask cluster's workers."""

from __future__ import annotations

import importlib
import logging
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor, Future
from functools import partial
from queue import SimpleQueue

from isaforge.base.errors import IsaforgeError
from isaforge.base.pool import WorkerDiedError, WorkerPool
from isaforge.base.progress import Progress
from isaforge.base.text import redact
from isaforge.survey.examine import Reading
from isaforge.survey.published import Published

Examine = Callable[[Published], Reading]
Readings = Generator[tuple[Published, Reading], None, None]

_QUEUED_PER_PROCESS = 4
_QUEUED_ON_CLUSTER = 1000
"""Enough for an adaptive cluster to see that it should grow."""
_CONNECT_SECONDS = 10
_CRASH = "the process that was reading it died"
_CRASH_REMEDY = "if memory ran out, survey again with fewer --jobs, or larger workers"


def on_this_machine(examine: Examine, files: Iterator[Published], jobs: int) -> Readings:
    """Each file is read in a process, so one that crashes the reader costs no other its result."""
    with WorkerPool(jobs) as pool:
        apart = partial(pool.in_process, examine)
        yield from _as_done(pool, apart, files, jobs * _QUEUED_PER_PROCESS, WorkerDiedError)


def on_cluster(
    examine: Examine, files: Iterator[Published], scheduler: str, progress: Progress
) -> Readings:
    """Dask gives the files of a worker that dies to another, a few times."""
    try:
        distributed = importlib.import_module("distributed")
    except ImportError:
        message = "--scheduler needs Dask, which is not installed"
        raise IsaforgeError(message, "install isaforge with its `dask` extra") from None
    where = f"the Dask scheduler at {redact(scheduler)}"
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        remedy = "give the address that `dask scheduler` prints, such as tcp://head:8786"
        raise IsaforgeError(f"cannot reach {where}", remedy) from None
    # Dask logs a traceback for every connection that it loses.
    with distributed.utils.silence_logging_cmgr(logging.CRITICAL), client:
        if not client.nthreads():
            progress.note(f"Waiting for workers to join {where}")
        executor = client.get_executor(pure=False)
        try:
            yield from _as_done(
                executor, examine, files, _QUEUED_ON_CLUSTER, distributed.KilledWorker
            )
        except IsaforgeError:
            raise
        except Exception as error:  # a lost connection, or whatever a worker could not import
            raise IsaforgeError(
                f"{where} is gone, or could not run the work: {error!r}",
                "check that it runs, and that it and its workers have isaforge; then survey again",
            ) from error


def _as_done(
    executor: Executor,
    examine: Examine,
    files: Iterator[Published],
    at_once: int,
    crash: type[Exception],
) -> Readings:
    """Files as their work ends. `crash` is what the executor raises for a worker that died."""
    running: dict[Future[Reading], Published] = {}
    done: SimpleQueue[Future[Reading]] = SimpleQueue()
    while True:
        while len(running) < at_once and (file := next(files, None)):
            future = executor.submit(examine, file)
            running[future] = file
            future.add_done_callback(done.put)
        if not running:
            return
        file = running.pop(future := done.get())
        try:
            yield file, future.result()
        except crash:
            yield file, Reading.failed(file, _CRASH, _CRASH_REMEDY)
