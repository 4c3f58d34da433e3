"""Marks that give a test each way of running as another CPU, through the fixture `method`."""

import pytest


def methods(*names):
    return pytest.mark.parametrize("method", names, indirect=True)


EVERY_METHOD = methods("faulting", "breakpoints", "qemu")
BOTH_NATIVE = methods("faulting", "breakpoints")
# For what does not depend on how CPUID is caught. Every machine has breakpoints.
NATIVE_AND_QEMU = methods("breakpoints", "qemu")
NATIVE = methods("breakpoints")
QEMU = methods("qemu")
