"""Running the spec's tests on an installed build, on the oldest CPU of its level."""

from __future__ import annotations

import functools
import subprocess
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.checks.runs import lacking
from isaforge.audit.paths import audit_paths
from isaforge.base.errors import IsaforgeError
from isaforge.builder.context import ACTIVATE, BuildContext
from isaforge.builder.installing import install, launch_in
from isaforge.builder.log import Log
from isaforge.builder.results import FailedTestsError, Tested
from isaforge.diagnose.results import Run
from isaforge.diagnose.running import run_command
from isaforge.isa.cpu import Cpu
from isaforge.isa.features import CONDA_FLOOR, display, level_features
from isaforge.isa.host import host_cpu
from isaforge.isa.names import described_cpu, named_cpu
from isaforge.recipes.scripts import commands_script
from isaforge.spec.matrix import Job
from isaforge.spec.model import Spec
from isaforge.tracing.launch import Launch

_OLDEST = {2: "nehalem", 3: "haswell", 4: "skylake_avx512"}


def oldest_cpu(level: int) -> Cpu:
    """At v1 that is conda-forge's floor, below which its Python does not start."""
    return described_cpu("kvm64", CONDA_FLOOR) if level == 1 else named_cpu(_OLDEST[level])


def best_test_run(spec: Spec, level: int) -> Tested:
    """What this machine can show of a level, if the tests pass."""
    if not spec.test:
        return Tested(False, reason="the spec has no tests")
    cpu = oldest_cpu(level)
    trial = _trial(cpu)
    if isinstance(trial, Run) and not trial.unemulated & level_features(level):
        return Tested(True, cpu.name, emulated=trial.emulated, imitated=not trial.emulated)
    if host_cpu().level >= level:
        return Tested(True, host_cpu().name)
    reason = f"this machine is below v{level}, and QEMU cannot emulate it"
    return Tested(False, reason=trial if isinstance(trial, str) else reason)


@functools.cache
def _trial(cpu: Cpu) -> Run | str:
    """How commands run as a CPU here, or why they cannot. Only trying shows what is allowed."""
    try:
        run = run_command(["true"], cpu, Launch(stdin=subprocess.DEVNULL))
    except IsaforgeError as error:
        return error.message
    return run.escaped[0] if run.escaped else run


def run_tests(context: BuildContext, job: Job, artifact: Path, work: Path) -> Tested:
    """Raises FailedTestsError where the fault is the build's or the tests' own."""
    best = best_test_run(context.spec, job.level)
    if not best.tested:
        return best
    log = context.log(job, "test", f"correct the requirements or the tests in {context.spec.file}")
    prefix = work / "environment"
    install(context, job, artifact, prefix, log)
    files = context.spec.test.files
    launch = launch_in(context, files, prefix, work / "work")
    cpu = oldest_cpu(job.level) if best.emulated or best.imitated else None
    run = _run(context.spec, cpu, launch, log)
    if run.outcome == "passed":
        return best
    if run.outcome == "inconclusive":
        causes = [*run.escaped, *(crash.summary for crash in run.crashes or run.handled)]
        reason = causes[0]
    else:
        own = context.spec.name if job.kind == "conda" else WheelName.parse(artifact.name).name
        culprit = _dependency_at_fault(run, canonicalize_name(own), prefix)
        if not culprit:
            raise _failure(job, run, log)
        key = f"test.v{job.level}.{'conda' if job.kind == 'conda' else 'pypi'}"
        reason = (
            f"its dependency {culprit}, which {run.cpu.name} lacks; ask for an older one in {key}"
        )
    # The build says nothing of that CPU then, but it must still work somewhere.
    if cpu and (run.status or run.crashes) and host_cpu().level >= job.level:
        here = _run(context.spec, None, launch_in(context, files, prefix, work / "here"), log)
        if here.outcome == "failed":
            raise _failure(job, here, log)
    return Tested(False, reason=reason)


def _run(spec: Spec, cpu: Cpu | None, launch: Launch, log: Log) -> Run:
    imports = [f"python -c 'import {module}'\n" for module in spec.test.imports]
    script = "".join([ACTIVATE, "set -ex\n", *imports, commands_script(spec)])
    with log.appending() as output:
        return run_command(["bash", "-c", script], cpu, replace(launch, stdout=output))


def _dependency_at_fault(run: Run, own: str, prefix: Path) -> str | None:
    if crashes := run.crashes or run.handled:
        if all(
            c.missing and c.package and canonicalize_name(c.package.name) != own for c in crashes
        ):
            return f"{crashes[0].culprit} requires {display(crashes[0].missing)}"
        return None
    # Some packages check the CPU and raise, so that there is no crash to trace.
    for audit in audit_paths([prefix]):
        if not isinstance(audit, ArtifactAudit) or canonicalize_name(audit.name or own) == own:
            continue
        if missing := lacking(audit, run.cpu):
            return f"{audit.title} requires {display(missing)}"
    return None


def _failure(job: Job, run: Run, log: Log) -> FailedTestsError:
    where = {"host": "on this machine", "qemu": f"on an emulated {run.cpu.name}"}
    lines = [f"the tests of {job} fail {where.get(run.method, f'as {run.cpu.name}')}:"]
    for crash in (*(run.crashes or run.handled), *run.wrong_answers):
        place = f"`{crash.instruction}` in {crash.symbol or crash.program}"
        lines.append(f"  {crash.summary}: {place}" if crash.instruction else f"  {crash.summary}")
    remedy = "mend the code or the tests and run the command again; finished builds are kept"
    return FailedTestsError("\n".join([*lines, log.excerpt(last=True)]), remedy)
