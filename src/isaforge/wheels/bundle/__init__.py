"""Bundles: ordinary wheels that hold a build for each level, and choose one at import.

`merge` joins the steps: `builds` audits the wheels, `shared_files` picks what is stored once,
`layout` places the binaries, and `loader` writes what chooses between them, from `runtime`.
"""

from isaforge.wheels.bundle.merge import BundleOptions, BundleResult, bundle_wheels

__all__ = ["BundleOptions", "BundleResult", "bundle_wheels"]
