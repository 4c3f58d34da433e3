"""NVIDIA's own compiler and dumper, installed from their wheels into an ignored folder."""

import sys

from isaforge.base.files import scratch_beside
from isaforge.base.locking import locked
from support.programs import DOWNLOADS, need, run

_VERSION = "13.5"
_PACKAGES = ["cuda-nvcc", "nvvm", "cuda-crt", "cuda-runtime", "cuda-cuobjdump"]
_KERNEL = "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }\n"


def cuda_program(name):
    toolkit = DOWNLOADS / f"cuda-{_VERSION}"
    with locked(DOWNLOADS / "cuda.lock"):
        if not toolkit.exists():
            with scratch_beside(toolkit) as scratch:
                pins = [f"nvidia-{package}=={_VERSION}.*" for package in _PACKAGES]
                run(sys.executable, "-m", "pip", "install", "--target", scratch, *pins)
                (scratch / "nvidia" / "cu13").rename(toolkit)
    return toolkit / "bin" / name


def nvcc(output, *targets, flags=()):
    """Compile one kernel into `output`, for targets such as `sm_90a` and `compute_80`."""
    source = output.with_suffix(".cu")
    source.write_text(_KERNEL)
    gencodes = [f"-gencode=arch={each.replace('sm_', 'compute_')},code={each}" for each in targets]
    run(cuda_program("nvcc"), "-ccbin", need("g++"), source, "-o", output, *gencodes, *flags)
    return output


def cuda_library(folder, *targets, flags=()):
    """A shared library with a kernel for each of `targets`. It needs no CUDA runtime to link."""
    shared = ["-shared", "-Xcompiler", "-fPIC", "-cudart", "none", "-cudadevrt", "none"]
    return nvcc(folder / "libkernel.so", *targets, flags=[*shared, *flags])
