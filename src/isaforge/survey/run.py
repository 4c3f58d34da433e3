"""A survey: list what a source publishes, read what is new, and go through the results."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from rich.filesize import decimal

from isaforge.artifacts.model import Unreadable
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.results import Evidence
from isaforge.audit.scan.cache import analyser_id
from isaforge.base.errors import IsaforgeError
from isaforge.base.files import cache_dir
from isaforge.base.pool import core_count
from isaforge.base.progress import SILENT, Progress
from isaforge.base.text import counted, redact
from isaforge.binary.decoding.backend import slow_path_warning
from isaforge.survey.examine import Examiner
from isaforge.survey.published import Selection
from isaforge.survey.sources import Source, open_source
from isaforge.survey.store import Store, open_store
from isaforge.survey.verdict import SurveyedFile, Tally, Workload
from isaforge.survey.workers import on_cluster, on_this_machine


@dataclass(frozen=True)
class SurveyOptions:
    selection: Selection = field(default_factory=Selection)
    database: Path | None = None
    """With none, a file in the user's cache, which all surveys share."""
    jobs: int | None = None
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then do the reading."""


@dataclass(frozen=True)
class Survey:
    """The selected files of one source. Results stay in the database until they are asked for."""

    source: Source
    options: SurveyOptions
    database: Path
    workload: Workload
    _store: Store

    def read(self, progress: Progress = SILENT) -> Tally:
        """Audit the files that have no result yet, having said how much that is."""
        progress.note(describe(self.workload))
        if self.workload.to_read:
            self._read_due(progress)
        return _tally(self.findings())

    def _read_due(self, progress: Progress) -> None:
        if warning := slow_path_warning():
            progress.warn(warning)
        examine, due = Examiner(analyser_id(), self.source.new_session), self._store.due()
        if self.options.scheduler:
            readings = on_cluster(examine, due, self.options.scheduler, progress)
        else:
            readings = on_this_machine(examine, due, self.options.jobs or core_count())
        total = self.workload.to_read
        with (
            closing(readings),
            progress.task(f"Auditing {counted(total, 'file')}", total) as advance,
        ):
            for file, reading in readings:
                self._store.record(file, reading)
                advance(1)

    def verdicts(self) -> Iterator[SurveyedFile]:
        return self._store.verdicts()

    def findings(self) -> Iterator[SurveyedFile]:
        """The verdicts on all but the files that are known to keep their claim."""
        return self._store.findings()

    def evidence(self, verdict: SurveyedFile) -> list[Evidence]:
        """The strongest piece for each feature that breaks the claim, the strongest first."""
        strongest: dict[str, Evidence] = {}
        if verdict.beyond_claim:
            audit = self._store.audit(verdict)
            for each in audit.evidence_for(verdict.beyond_claim):
                strongest.setdefault(each.feature, each)
        return list(strongest.values())

    def audits(self) -> Iterator[ArtifactAudit | Unreadable]:
        """Every result in full, as `audit_paths` gives them."""
        for verdict in self.verdicts():
            if verdict.is_opened:
                yield self._store.audit(verdict)
            elif verdict.error:
                yield verdict.error


@contextmanager
def open_survey(
    address: str, options: SurveyOptions, progress: Progress = SILENT
) -> Iterator[Survey]:
    """List a channel or index. No package is downloaded until `Survey.read`."""
    database = options.database or cache_dir("survey") / "results.sqlite"
    with open_store(database, analyser_id()) as store:
        with progress.task(f"Listing {redact(address)}"):
            source = open_source(address, store)
            workload = store.take_on(source.files(options.selection))
        if not workload.artifacts:
            raise _nothing_found(source, options.selection)
        yield Survey(source, options, database, workload, store)


def describe(workload: Workload) -> str:
    known = workload.artifacts - workload.to_read
    download = decimal(workload.download_bytes) if workload.to_download else "nothing"
    if workload.of_unknown_size:
        download += f", and {workload.of_unknown_size:,} of unknown size,"
    return f"{workload.to_read:,} to read ({known:,} known already), {download} to download"


def _tally(verdicts: Iterator[SurveyedFile]) -> Tally:
    beyond_claim = partly_analysed = unreadable = 0
    for verdict in verdicts:
        beyond_claim += bool(verdict.beyond_claim)
        partly_analysed += bool(verdict.unanalysed and not verdict.error)
        unreadable += bool(verdict.error)
    return Tally(beyond_claim, partly_analysed, unreadable)


def _nothing_found(source: Source, selection: Selection) -> IsaforgeError:
    if selection != Selection():
        remedy = "check --name, --version and --platform"
        return IsaforgeError(f"nothing in {source.label} matches the filters", remedy)
    return IsaforgeError(
        f"{source.label} has no conda packages or wheels for x86-64",
        "give the top of a channel, a folder of wheels, or an index's address as for pip",
    )
