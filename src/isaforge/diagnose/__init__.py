"""Emulated CPUs, crash capture and the meaning of error texts."""
