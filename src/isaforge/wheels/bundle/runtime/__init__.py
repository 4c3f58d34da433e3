"""Loads the build of an extension module that suits the CPU. Written by `isaforge wheel bundle`.

This package is copied into every bundle. It runs on any Python from 3.7, and imports only what
Python has loaded by the time it starts: `importlib` or `ctypes` alone would cost more than all
that happens here.
"""
# ruff: noqa: PTH110, PTH118, PTH119, PTH120

import _frozen_importlib
import _frozen_importlib_external
import _imp
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

# Not named after its module, or auditwheel would expect it to be linked with a C library.
PROBE_FILE = "cpuid.x86-64.so"


class Bundle:
    """The builds of one release, of which a process uses one throughout."""

    def __init__(
        self,
        release: str,
        builds: "dict[int, list[str]]",
        masks: "dict[str, int]",
        probe: "tuple[bytes, int]",
    ) -> None:
        self._release = release
        self._builds = builds  # By level, the features that the build needs.
        self._masks = masks  # By feature, the bits that must be set in the probe's answer.
        self._probe = probe  # The probe's machine code, and the size of its answer.
        self._level = 0
        self._loaded: dict[str, dict[str, Any]] = {}

    def level(self) -> int:
        """The level of the build in use. An ImportError says why none can be."""
        self._level = self._level or self._choose()
        return self._level

    def load(self, stub: "dict[str, Any]", files: "dict[int, str]") -> None:
        """Replace the module whose globals are `stub` by this level's extension among `files`."""
        spec = self._spec(stub, files)
        if self._loaded.get(spec.name) is stub:
            # importlib.reload has run the stub inside the extension, and overwritten these.
            stub.update(__spec__=spec, __loader__=spec.loader, __file__=spec.origin)
            stub.update(__package__=spec.parent, __cached__=None)
            if spec.submodule_search_locations is None:
                stub.pop("__path__", None)
            return
        placeholder = sys.modules.pop(spec.name, None)
        module = _frozen_importlib._load_unlocked(spec)  # type: ignore[attr-defined]
        self._loaded[spec.name] = vars(module)
        if placeholder and not getattr(stub["__spec__"], "_initializing", False):
            # The caller is not `import` but the likes of LazyLoader, which keep their own module.
            sys.modules[spec.name] = placeholder
        # So does a thread that began to import this module while the stub was running.
        stub.update(vars(module))

    def _spec(self, stub: "dict[str, Any]", files: "dict[int, str]") -> "ModuleSpec":
        name, level = stub["__spec__"].name, self.level()
        if level not in files:
            message = f"No module named {name!r} in the x86-64-v{level} build of {self._release}"
            raise ModuleNotFoundError(message, name=name)
        path = os.path.normpath(os.path.join(os.path.dirname(stub["__file__"]), files[level]))
        if not os.path.exists(path):
            raise ImportError(
                f"the x86-64-v{level} build of {self._release} is not installed: {path} is missing."
                f" Install {self._release} again, with its dependencies.",
                name=name,
            )
        spec = _extension_spec(name, path)
        if os.path.basename(path).startswith("__init__."):
            spec.submodule_search_locations = stub["__path__"]
        return spec

    def _choose(self) -> int:
        lowest, ceiling = min(self._builds), _forced_level()
        if lowest > ceiling:
            raise ImportError(
                f"{self._release} has no build for ISAFORGE_LEVEL={ceiling}: its lowest is"
                f" x86-64-v{lowest}. Raise or unset ISAFORGE_LEVEL."
            )
        answer = self._ask_cpu()
        if answer is None:
            return lowest
        lacking = {name for name, mask in self._masks.items() if answer & mask != mask}
        for level in sorted(self._builds, reverse=True):
            if level <= ceiling and lacking.isdisjoint(self._builds[level]):
                return level
        missing = ", ".join(name for name in self._builds[lowest] if name in lacking)
        raise ImportError(
            f"{self._release} cannot run on this CPU: its lowest build (x86-64-v{lowest}) needs"
            f" {missing}, which this CPU lacks or its operating system has turned off."
            " Install a build for an older CPU, or build it from source."
        )

    def _ask_cpu(self) -> "int | None":
        """What CPUID and XGETBV say in this process, which is all that an emulator cannot hide."""
        path = os.path.join(os.path.dirname(__file__), PROBE_FILE)
        try:
            if sys.platform == "linux":
                _imp.create_dynamic(_extension_spec("probe", path))
        except LookupError as answer:
            return int.from_bytes(answer.args[0], "little")
        except Exception:
            pass  # This is not CPython, or the file was stripped from the installation.
        try:
            from .portable import run  # type: ignore[import-not-found]  # isa/machine_code.py

            return int.from_bytes(run(*self._probe), "little")
        except Exception as error:
            import warnings

            message = f"{self._release} cannot ask the CPU ({error}), so it uses its lowest build"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
            return None


def _extension_spec(name: str, path: str) -> "ModuleSpec":
    loader = _frozen_importlib_external.ExtensionFileLoader(name, path)
    spec = _frozen_importlib.ModuleSpec(name, loader, origin=path)
    spec.has_location = True
    return spec


def _forced_level() -> int:
    word = os.environ.get("ISAFORGE_LEVEL", "").strip()
    digit = word.lower().replace("_", "-").replace("x86-64-v", "v")
    for level in 4, 3, 2, 1:
        if digit in ("", str(level), f"v{level}"):
            return level
    raise ImportError(f"ISAFORGE_LEVEL is {word!r}, which is no level. Use v1, v2, v3 or v4.")
