"""The variables with which a spec is built at a level."""

from __future__ import annotations

from isaforge.levels import flags
from isaforge.levels.variables import CARRIERS, GOAMD64, RUST_TARGET, Carrier
from isaforge.spec.model import Spec


def carriers(spec: Spec) -> list[Carrier]:
    """Bazel has none: it would give the environment's flags to its own tools too."""
    languages = () if spec.build.system == "bazel" else spec.build.languages
    return list(dict.fromkeys(each for language in languages for each in CARRIERS[language]))


def level_environment(spec: Spec, level: int) -> dict[str, str]:
    """The variables that build a level on Linux, where none was set before."""
    environment = dict(spec.build.environment)
    for carrier in carriers(spec):
        start = environment.get(carrier.variable, carrier.default)
        if start is not None:
            environment[carrier.variable] = f"{start} {carrier.flag(level)}".lstrip()
    if "rust" in spec.build.languages:
        environment.setdefault("CARGO_BUILD_TARGET", RUST_TARGET)
    if "go" in spec.build.languages:
        environment[GOAMD64.variable] = GOAMD64.flag(level)
    if spec.cuda:
        environment["TORCH_CUDA_ARCH_LIST"] = ";".join(spec.cuda.capabilities)
        environment["CUDAARCHS"] = environment["TORCH_CUDA_ARCH_LIST"].replace(".", "")
        environment["NVCC_APPEND_FLAGS"] = f"-Xcompiler={flags.gcc_flag(level)}"
    return environment
