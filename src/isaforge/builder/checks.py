"""What a build must be, before it is tested: of its level, its version and its ABI, and whole."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from isaforge.artifacts.claims import conda_claim
from isaforge.artifacts.conda import CondaPackage
from isaforge.artifacts.wheel import open_wheel
from isaforge.artifacts.wheel_name import WheelName
from isaforge.audit.checks.level import LevelCheck, LevelError, check_level
from isaforge.base.errors import IsaforgeError
from isaforge.builder.context import BuildContext
from isaforge.levels.flag_scan import scan_text, scan_tree
from isaforge.spec.matrix import Job
from isaforge.spec.model import Spec
from isaforge.spec.versions import disagreement, same_version

_FLAGS_SHOWN = 5
_DIST_INFO = re.compile(r"(?:.*/)?site-packages/[^/-]+-([^/]+)\.dist-info/METADATA")


def checked(
    context: BuildContext, job: Job, artifact: Path, lower: LevelCheck | None
) -> LevelCheck:
    """`lower` is the same job at the last level before it."""
    spec = context.spec
    check = check_level(artifact, job.level, spec.accept)
    if not check.audit.files:
        remedy = f"see in {context.logs} why; a script must install into $PREFIX"
        raise IsaforgeError(f"the build of {job} installed no files", remedy)
    if job.kind == "conda":
        _require_gate(artifact, job.level)
    if not check.passed:
        in_spec = scan_text(spec.file.read_text(errors="replace"), str(spec.file))
        flags = [*in_spec, *scan_tree(context.source)][:_FLAGS_SHOWN]
        raise LevelError("\n  ".join([check.message, *map(str, flags)]), check.remedy)
    names = _names_in(artifact)
    _require_version(spec, job, artifact, names)
    _require_abi(spec, job, names)
    if job.level > 1 and not _holds_code(spec, check, names):
        raise lost_code(context, job, "holds no compiled code")
    if lower and len(_modules(check)) < len(_modules(lower)):
        lost = ", ".join(sorted(_modules(lower) - _modules(check)))
        raise lost_code(context, job, f"lacks {lost}, which v{lower.level} has")
    return check


def lost_code(context: BuildContext, job: Job, symptom: str) -> IsaforgeError:
    """Many projects catch a compiler's failure, and install their slow Python code alone."""
    return IsaforgeError(
        f"the build of {job} {symptom}, so it is not published as v{job.level}",
        f"see in {context.logs} whether an optional extension failed to compile, and add the"
        " library that it needs to requirements.host; pure Python needs no levels",
    )


def _require_gate(package: Path, level: int) -> None:
    claimed = conda_claim(CondaPackage(package).index().get("depends", ())).level
    if claimed != level:
        message = f"{package.name} is gated at v{claimed}, so the wrong CPUs would get it"
        raise LevelError(message, "build it from this spec's recipe, with no gate in requirements")


def _names_in(artifact: Path) -> list[str]:
    if artifact.suffix == ".whl":
        with open_wheel(artifact) as wheel:
            return list(wheel.members)
    with CondaPackage(artifact).contents() as contents:
        return [member.name for member in contents.members]


def _require_version(spec: Spec, job: Job, artifact: Path, names: Sequence[str]) -> None:
    """A version that the project computes is known only now."""
    if wheel := WheelName.of(artifact):
        versions = [wheel.version]
    else:
        found = map(_DIST_INFO.fullmatch, names if spec.makes_wheels else ())
        versions = [match[1] for match in found if match]
    if versions and not any(same_version(each, spec.version) for each in versions):
        raise disagreement(spec, f"the build of {job} calls itself {versions[0]}", versions[0])


def _require_abi(spec: Spec, job: Job, names: Sequence[str]) -> None:
    bound = [name for name in names if re.search(r"\.cpython-\d+[\w-]*\.so$", name)]
    if bound and spec.is_abi3(job.python):
        raise IsaforgeError(
            f"{spec.file} says abi3, but {bound[0]} loads only in Python {job.python}",
            "turn the project's stable ABI on in build.environment or build.args,"
            " or remove build.abi3",
        )


def _holds_code(spec: Spec, check: LevelCheck, names: Sequence[str]) -> bool:
    # The audit leaves out the files that the spec accepts.
    accepted = (each.covers(name) for each in spec.accept if not each.symbol for name in names)
    return bool(check.audit.binaries or check.audit.gaps) or any(accepted)


def _modules(check: LevelCheck) -> set[str]:
    return {binary.path for binary in check.audit.binaries if binary.linkage.role == "module"}
