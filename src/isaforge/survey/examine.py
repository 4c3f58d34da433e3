"""The work on one published file, which any process on any machine can do."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from isaforge.artifacts.model import Unreadable
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.scan.cache import analyser_id
from isaforge.base.download import download, local_path
from isaforge.base.errors import IsaforgeError
from isaforge.base.network.session import Session
from isaforge.base.scratch import scratch_folder
from isaforge.base.text import redact
from isaforge.survey.published import Published


@dataclass(frozen=True)
class Reading:
    """What came of one attempt to read a file."""

    outcome: ArtifactAudit | Unreadable
    is_final: bool = True
    """False where the fault may not be the file's, so that the next survey tries again."""

    @classmethod
    def failed(cls, file: Published, cause: str, remedy: str) -> Reading:
        return cls(Unreadable(file.location, f"{file.location}: {cause}", remedy), is_final=False)


@dataclass(frozen=True)
class Examiner:
    """Downloads a file if need be, audits it, and keeps no copy."""

    analyser: str
    new_session: Callable[[], Session]

    def __call__(self, file: Published) -> Reading:
        if analyser_id() != self.analyser:
            raise IsaforgeError(
                "a worker has another version of isaforge than this machine",
                "install the same version on every worker",
            )
        if file.listing_error:
            return Reading.failed(file, file.listing_error, "mend or remove it, and survey again")
        try:
            if local_path(file.url):
                return _audit(file, download(file.file))
            with scratch_folder() as scratch, self.new_session() as session:
                return _audit(file, download(file.file, into=scratch, session=session))
        except (IsaforgeError, OSError) as error:
            return Reading(Unreadable.because(file.location, error), is_final=False)
        except Exception as error:  # one file must not end the survey, even through a bug of ours
            cause = redact(f"isaforge failed on it with {error!r}")
            return Reading.failed(file, cause, "run `isaforge audit` on it, and report the bug")


def _audit(file: Published, copy: Path) -> Reading:
    # The process that only hands out the work need not load the analysis.
    from isaforge.audit.paths import audit_artifact

    try:
        return Reading(replace(audit_artifact(copy, cache=False, jobs=1), path=file.location))
    except IsaforgeError as error:
        message = error.message.replace(str(copy), file.location)
        is_the_systems_fault = getattr(error.__cause__, "errno", None) is not None
        return Reading(Unreadable(file.location, message, error.remedy), not is_the_systems_fault)
