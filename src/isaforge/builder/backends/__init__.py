"""Compiling one job: as a conda package, or as a wheel."""
