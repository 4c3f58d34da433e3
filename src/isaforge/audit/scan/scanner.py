"""Finding the binaries among an artifact's members, and auditing each on a pool of threads.

One thread goes through the members and tells by their first bytes which are binaries. The
pool inflates those, which releases the GIL, and has them analysed.
"""

from __future__ import annotations

import hashlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, wait
from functools import partial

from isaforge.artifacts.members import FileMember, Member, one_line
from isaforge.artifacts.model import Contents
from isaforge.audit.artifact import Gap, Scan
from isaforge.audit.checks.accepted import Accepted, symbols_accepted_in
from isaforge.audit.results import NO_SCRIPTS, Answer, BinaryAudit, Scripts
from isaforge.audit.scan import cache
from isaforge.audit.scan.nested import gap_in, gap_in_archive, is_archive
from isaforge.audit.scan.processes import AnalysisProcesses
from isaforge.audit.scan.scripts import LARGEST_SCRIPT, is_script, read_script
from isaforge.base.errors import IsaforgeError
from isaforge.base.pool import Budget, WorkerPool
from isaforge.binary.formats import is_binary
from isaforge.isa.cpu import Cpu

_MEMORY_BUDGET = 1 << 30
_LEAST_CHARGE = 16 << 20
"""What a member counts for however small it is, which bounds the number that wait in line."""

_LEAST_CACHED = 256 << 10
"""In a package, which is cached whole, a smaller binary is analysed sooner than it is stored."""

Outcome = BinaryAudit | Gap | Scripts | None
Answers = Mapping[str, Sequence[Answer]]
"""By a member's name, what the libraries that it links report about the CPU."""


class Scanner:
    """A pool and a memory budget, which any number of threads may `scan` with at once."""

    def __init__(
        self,
        jobs: int,
        accepted: Sequence[Accepted],
        *,
        cache: bool,
        cpus: Sequence[Cpu] | None = None,
    ) -> None:
        """With `cpus`, its results answer for those CPUs alone."""
        self.jobs, self.accepted, self.use_cache, self.cpus = jobs, accepted, cache, cpus
        self._pool = WorkerPool(jobs)
        self._processes = AnalysisProcesses(self._pool, jobs)
        self._budget = Budget(_MEMORY_BUDGET)

    def __enter__(self) -> Scanner:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.__exit__()

    def scan(self, contents: Contents, advance: Callable[[int], None], answers: Answers) -> Scan:
        """`advance` hears the size of each member that is done."""
        binaries: dict[str, BinaryAudit] = {}
        gaps, files, scripts = [], 0, NO_SCRIPTS
        for name, outcome in self._outcomes(contents, advance, answers):
            files += 1
            if isinstance(outcome, BinaryAudit):
                binaries[one_line(name)] = outcome
            elif isinstance(outcome, Scripts):
                scripts |= outcome
            elif outcome:
                gaps.append(Gap(one_line(name), outcome.kind, one_line(outcome.reason)))
        return Scan(binaries, gaps, files, scripts)

    def _outcomes(
        self, contents: Contents, advance: Callable[[int], None], answers: Answers
    ) -> Iterator[tuple[str, Outcome]]:
        started: deque[tuple[str, Future[Outcome]]] = deque()
        try:
            for member in contents.members:
                if self._pool.closed:
                    raise CancelledError
                outcome = self._triage(member, contents, answers.get(member.name, ()))
                if isinstance(outcome, Future):
                    outcome.add_done_callback(partial(_report, advance, member.size))
                    started.append((member.name, outcome))
                else:
                    advance(member.size)
                    yield member.name, outcome
                while started and started[0][1].done():
                    name, future = started.popleft()
                    yield name, future.result()
            yield from ((name, future.result()) for name, future in started)
        except Exception:
            # The archive is about to be closed, and must not be closed under a reader.
            wait([future for _, future in started if not future.cancel()])
            raise

    def _triage(
        self, member: Member, contents: Contents, answers: Sequence[Answer]
    ) -> Future[Outcome] | Outcome:
        if isinstance(member, FileMember) and member.is_inert:
            return None
        try:
            head = member.head()
            if is_script(member.name, head) and member.size <= LARGEST_SCRIPT:
                return read_script(member.name, bytes(member.load()))
        except OSError as error:
            if not isinstance(member, FileMember):
                raise
            return Gap(member.name, "damaged", error.strerror or str(error))
        if is_binary(head):
            self._processes.expect(member.size)
            # An archive is cached whole, which spares inflating it.
            is_worth_it = member.size >= _LEAST_CACHED or not contents.artifact.name
            cached = self.use_cache and isinstance(member, FileMember) and is_worth_it
            return self._start(partial(self._audit, answers, cached), member, contents.sequential)
        if is_archive(member.name, head):
            return self._start(self._look_into, member, contents.sequential)
        member.skip()
        return gap_in(member.name, head)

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

    def _look_into(self, member: Member, data: memoryview) -> Outcome:
        return gap_in_archive(member.name, data, self._processes.audit)

    def _audit(
        self, answers: Sequence[Answer], cached: bool, member: Member, data: memoryview
    ) -> Outcome:
        symbols = symbols_accepted_in(member.name, self.accepted)
        keys = []
        if cached:
            digest = cache.cache_key(hashlib.sha256(data).hexdigest(), [*symbols, *answers])
            keys = cache.keys_for(digest, self.cpus)
            if stored := cache.recall(keys, BinaryAudit):
                return stored
        try:
            binary = self._processes.audit(data, accept=symbols, cpus=self.cpus, answers=answers)
        except IsaforgeError as error:
            return Gap(member.name, "damaged", error.message)
        except Exception as error:  # one odd binary must not cost the verdicts on all the others
            return Gap(member.name, "damaged", f"{error!r}: this is a bug in isaforge")
        if keys:
            cache.store(keys[-1], binary)
        return binary


def _report(listener: Callable[[int], None], amount: int, _: Future[Outcome]) -> None:
    listener(amount)
