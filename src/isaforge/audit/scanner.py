"""Outcome the binaries among an artifact's members, and auditing each on a pool of threads.

One thread goes through the members and tells by their first bytes which are binaries. The
pool inflates those, which releases the GIL, and has them analysed.
"""

from __future__ import annotations

import hashlib
import io
import re
import threading
import zipfile
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from functools import partial
from types import TracebackType

from isaforge.artifacts.members import FileMember, Member
from isaforge.artifacts.model import Contents
from isaforge.audit import cache
from isaforge.audit.accepted import Accepted, symbols_accepted_in
from isaforge.audit.artifact import Gap, Scan
from isaforge.audit.processes import Analysts
from isaforge.audit.record import binary_from, binary_record
from isaforge.audit.results import BinaryAudit
from isaforge.audit.workers import Budget
from isaforge.base.errors import IsaforgeError
from isaforge.binary.formats import is_binary

_MEMORY_BUDGET = 1 << 30
_LEAST_CHARGE = 4 << 20
"""What a member counts for however small it is, which bounds the number that wait in line."""

_NATIVE_NAME = r"\.(so(\.\d+)*|pyd|dll|dylib|jnilib|exe|node)"
_COMPRESSED_BINARY = re.compile(_NATIVE_NAME + r"\.(gz|bz2|xz|zst|lz4|lzma|br)$")
_NESTED_ZIPS = (".whl", ".egg", ".jar", ".zip")

Outcome = BinaryAudit | Gap | None


class Scanner:
    """A pool and a memory budget, which any number of threads may `scan` with at once."""

    def __init__(self, jobs: int, accepted: Sequence[Accepted], *, cache: bool) -> None:
        self._pool = ThreadPoolExecutor(jobs, "isaforge-scan")
        self._analysts = Analysts(jobs)
        self._budget = Budget(_MEMORY_BUDGET)
        self._accepted = accepted
        self._use_cache = cache
        self._closed = threading.Event()

    def __enter__(self) -> Scanner:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._closed.set()
        self._pool.shutdown(cancel_futures=True)
        self._analysts.close()

    def scan(self, contents: Contents, advance: Callable[[int], None]) -> Scan:
        """`advance` hears the size of each member that is done."""
        started: list[tuple[str, Future[Outcome]]] = []
        gaps, files = [], 0
        try:
            for member in contents.members:
                if self._closed.is_set():
                    raise CancelledError
                files += 1
                outcome = self._triage(member, sequential=contents.sequential)
                if isinstance(outcome, Future):
                    outcome.add_done_callback(partial(_report, advance, member.size))
                    started.append((member.name, outcome))
                else:
                    advance(member.size)
                    gaps += [outcome] if outcome else []
            outcomes = [(name, future.result()) for name, future in started]
        except Exception:
            # The archive is about to be closed, and must not be closed under a reader.
            wait([future for _, future in started if not future.cancel()])
            raise
        binaries = {name: each for name, each in outcomes if isinstance(each, BinaryAudit)}
        gaps += [each for _, each in outcomes if isinstance(each, Gap)]
        return Scan(binaries, gaps, files)

    def _triage(self, member: Member, *, sequential: bool) -> Future[Outcome] | Gap | None:
        try:
            head = member.head()
        except OSError as error:
            if not isinstance(member, FileMember):
                raise
            return Gap(member.name, "damaged", error.strerror or str(error))
        if is_binary(head):
            return self._start(self._audit, member, sequential)
        if head.startswith(b"PK\3\4") and member.name.endswith(_NESTED_ZIPS):
            return self._start(_look_into_zip, member, sequential)
        member.skip()
        if head.startswith(b"!<arch>\n"):
            return Gap(member.name, "static", "a static library, which is not analysed")
        if _COMPRESSED_BINARY.search(member.name):
            return Gap(member.name, "packed", "a compressed binary, which is not unpacked")
        return None

    def _start(
        self, work: Callable[[Member, memoryview], Outcome], member: Member, sequential: bool
    ) -> Future[Outcome]:
        charge = max(member.size, _LEAST_CHARGE)
        self._budget.take(charge)
        try:
            if sequential:
                future = self._pool.submit(work, member, member.load())
            else:
                future = self._pool.submit(lambda: work(member, member.load()))
        except BaseException:
            self._budget.give_back(charge)
            raise
        future.add_done_callback(partial(_report, self._budget.give_back, charge))
        return future

    def _audit(self, member: Member, data: memoryview) -> Outcome:
        symbols = symbols_accepted_in(member.name, self._accepted)
        # An archive is cached whole, which spares inflating it.
        key = None
        if self._use_cache and isinstance(member, FileMember):
            key = cache.cache_key(hashlib.sha256(data).hexdigest(), ["binary", *symbols])
            if stored := cache.load(key):
                return binary_from(stored)
        try:
            binary = self._analysts.audit(data, symbols)
        except IsaforgeError as error:
            return Gap(member.name, "damaged", error.message)
        except Exception as error:  # one odd binary must not cost the verdicts on all the others
            return Gap(member.name, "damaged", f"{error!r}: this is a bug in isaforge")
        if key:
            cache.store(key, binary_record(binary))
        return binary


def _report(listener: Callable[[int], None], amount: int, _: Future[Outcome]) -> None:
    listener(amount)


def _look_into_zip(member: Member, data: memoryview) -> Outcome:
    try:
        names = zipfile.ZipFile(io.BytesIO(data)).namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return None  # test data, as a rule: nothing can load code from it either
    if any(re.search(_NATIVE_NAME + "$", name) for name in names):
        return Gap(member.name, "packed", "an archive that holds native code, which is not opened")
    return None
