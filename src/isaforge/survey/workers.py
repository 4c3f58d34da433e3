"""Sharing a survey's files among this machine's cores, or among a Dask cluster's workers."""

from __future__ import annotations

import importlib
import logging
import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue

from isaforge.base.errors import IsaforgeError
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
    """A process that dies takes the pool with it, so its files are then tried one at a time."""
    while suspects := (yield from _until_a_crash(examine, files, jobs)):
        for file in suspects:
            if (yield from _until_a_crash(examine, iter([file]), 1)):
                yield file, Reading.failed(file, _CRASH, _CRASH_REMEDY)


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
            for file, future in _as_done(executor, examine, files, _QUEUED_ON_CLUSTER):
                try:
                    yield file, future.result()
                except distributed.KilledWorker:
                    yield file, Reading.failed(file, _CRASH, _CRASH_REMEDY)
        except IsaforgeError:
            raise
        except Exception as error:  # a lost connection, or whatever a worker could not import
            raise IsaforgeError(
                f"{where} is gone, or could not run the work: {error!r}",
                "check that it runs, and that it and its workers have isaforge; then survey again",
            ) from error


def _as_done(
    executor: Executor, examine: Examine, files: Iterator[Published], at_once: int
) -> Iterator[tuple[Published, Future[Reading]]]:
    """Files as their work ends. A broken executor gets no more of them."""
    running: dict[Future[Reading], Published] = {}
    done: SimpleQueue[Future[Reading]] = SimpleQueue()
    is_broken = False
    while True:
        while not is_broken and len(running) < at_once and (file := next(files, None)):
            try:
                future = executor.submit(examine, file)
            except BrokenExecutor as error:
                future, is_broken = Future(), True
                future.set_exception(error)
            running[future] = file
            future.add_done_callback(done.put)
        if not running:
            return
        future = done.get()
        yield running.pop(future), future


def _until_a_crash(
    examine: Examine, files: Iterator[Published], jobs: int
) -> Generator[tuple[Published, Reading], None, list[Published]]:
    """Returns the files that were in hand if a process died."""
    suspects = []
    with _processes(jobs) as pool:
        for file, future in _as_done(pool, examine, files, jobs * _QUEUED_PER_PROCESS):
            if isinstance(future.exception(), BrokenExecutor):
                suspects.append(file)
            else:
                yield file, future.result()
    return suspects


@contextmanager
def _processes(jobs: int) -> Iterator[Executor]:
    """A pool whose processes end with the block or with this process, even on SIGKILL."""
    context = multiprocessing.get_context("spawn")
    their_end, our_end = context.Pipe(duplex=False)
    with (
        tempfile.TemporaryDirectory(prefix="isaforge-", ignore_cleanup_errors=True) as scratch,
        their_end,
        our_end,
        ProcessPoolExecutor(jobs, context, _start_process, (their_end, scratch)) as pool,
    ):
        try:
            yield pool
        except BaseException:
            our_end.close()
            raise


def _start_process(lifeline: Connection, scratch: str) -> None:
    def end_when_cut() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir = scratch
    threading.Thread(target=end_when_cut, daemon=True).start()
