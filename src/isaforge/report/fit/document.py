"""`isaforge fit --json`"""

from __future__ import annotations

from isaforge.audit.wording import evidence_sentence
from isaforge.base.text import redact
from isaforge.fit.next_steps import next_step, ways_round
from isaforge.fit.results import Fit, Import, Part
from isaforge.fit.search.results import Amendment, Candidate, Unfit
from isaforge.isa.features import ordered
from isaforge.report.document import print_json


def show_json(fit: Fit) -> None:
    print_json(
        {
            "path": str(fit.subject),
            "kind": fit.kind,
            "cpus": [{"name": cpu.name, "level": cpu.level} for cpu in fit.machines.cpus],
            "fits": not fit.fails and not fit.is_incomplete,
            "due": fit.due,
            "applied_to": fit.applied_to and str(fit.applied_to),
            "lists": [_list(fit, part) for part in fit.parts],
            "dropped": fit.dropped,
            "steps": list(map(redact, fit.steps)),
            "imports": None if fit.imports is None else list(map(_import, fit.imports)),
            "next_step": next_step(fit),
        }
    )


def _list(fit: Fit, part: Part[Candidate]) -> dict[str, object]:
    return {
        "ecosystem": part.ecosystem,
        "label": part.label,
        "python": part.python,
        "changes": list(map(change_document, part.fitted.changes)),
        "unfit": [_unfit(fit, part, each) for each in part.fitted.unfit],
        "packages": [_package(fit, part, each) for each in part.fitted.packages],
    }


def change_document(change: Amendment) -> dict[str, object]:
    return {"kind": change.kind, "name": change.name, "spec": change.spec, "reason": change.reason}


def _package(fit: Fit, part: Part[Candidate], package: Candidate) -> dict[str, object]:
    outlook = part.fitted.outlooks[package.name]
    return {
        "name": package.name,
        "version": package.version,
        "build": getattr(package, "build", None),
        "installed": part.installed.get(package.name),
        "runs": outlook.runs,
        "missing": ordered(outlook.missing),
        "evidence": outlook.evidence and evidence_sentence(outlook.evidence),
        "doubt": outlook.doubt and redact(outlook.doubt),
        "allowed": package.name in fit.allow,
        "places": part.places(package.name),
    }


def _unfit(fit: Fit, part: Part[Candidate], unfit: Unfit) -> dict[str, object]:
    return {
        "name": unfit.cause.package.name,
        "version": unfit.cause.package.version,
        "chains": unfit.chains,
        "tried": unfit.tried,
        "own_builds": unfit.own_builds,
        "newest_that_runs": unfit.runs and unfit.runs.version,
        "conflict": unfit.conflict and redact(unfit.conflict),
        "next_steps": ways_round(fit, part, unfit),
    }


def _import(each: Import) -> dict[str, object]:
    return {"target": each.target, "cpu": each.cpu.name, "runs": each.runs, "message": each.message}
