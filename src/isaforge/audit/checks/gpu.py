"""Which GPUs run which CUDA code, by the compatibility rules of NVIDIA's programming guide."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from isaforge.audit.artifact import ArtifactAudit
from isaforge.audit.findings import Finding
from isaforge.base.errors import IsaforgeError
from isaforge.binary.cuda import CudaTarget, CudaTargets


def parse_capability(text: str) -> int:
    """86 for `8.6`, `86` or `sm_86`."""
    spelled = re.fullmatch(
        r"(?:sm|compute|cc)?[-_ ]?([1-9]\d?)[.,]?(\d)[af]?", text.strip().lower()
    )
    # `12` is likelier to mean 12.0, or CUDA 12, than a card of 2009.
    if not spelled or spelled[1] == "1":
        raise IsaforgeError(
            f"{text!r} is not a compute capability",
            "give one such as 8.6; `nvidia-smi --query-gpu=compute_cap --format=csv` prints it",
        )
    return int(spelled[1] + spelled[2])


def capability_name(capability: int) -> str:
    return f"{capability // 10}.{capability % 10}"


def runs_on_gpu(cuda: CudaTargets, capability: int) -> bool:
    return any(_serves(target, capability) for target in cuda.targets)


def needs_compiling(cuda: CudaTargets, capability: int) -> bool:
    """Whether only PTX serves the card, which the driver compiles at the first use."""
    return {target.kind for target in cuda.targets if _serves(target, capability)} == {"ptx"}


def cuda_of(audit: ArtifactAudit) -> dict[str, CudaTargets]:
    """The GPU code in an artifact, by binary."""
    return {binary.path: binary.cuda for binary in audit.binaries if binary.cuda}


def target_names(all_code: Iterable[CudaTargets], kind: str) -> str:
    targets = sorted({target for cuda in all_code for target in cuda.targets})
    return " ".join(str(target) for target in targets if target.kind == kind)


def check_gpu(audit: ArtifactAudit, capability: int) -> Iterator[Finding]:
    code = cuda_of(audit)
    failing = [name for name, cuda in code.items() if not runs_on_gpu(cuda, capability)]
    if not failing:
        return
    optional = {binary.path for binary in audit.binaries if binary.optional}
    failing.sort(key=optional.__contains__)
    in_part = len(failing) < len(code)
    first = code[failing[0]]
    held = " ".join(filter(None, [target_names([first], "sass"), target_names([first], "ptx")]))
    others = (
        f" ({len(failing)} of its {len(code)} CUDA binaries do not fit)"
        if code.keys() - failing[:1]
        else ""
    )
    yield Finding(
        audit.path,
        "gpu",
        f"{'Part of ' if in_part else ''}{audit.title} will not run on a GPU of compute capability"
        f" {capability_name(capability)}: {failing[0]} holds only {held}{others}.",
        f"use a release that still supports the card, or build it for sm_{capability}",
        warning=in_part and optional.issuperset(failing),
    )


def _serves(target: CudaTarget, capability: int) -> bool:
    if target.suffix == "a":
        return capability == target.capability
    if target.kind == "ptx" and not target.suffix:
        return capability >= target.capability
    return capability >= target.capability and capability // 10 == target.capability // 10
