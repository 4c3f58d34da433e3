"""The files that make a bundle choose at import: its loader, its stubs and its guards."""

from __future__ import annotations

import codecs
import inspect
import io
import re
import tokenize
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from posixpath import basename

from isaforge.artifacts.wheel_files import ZipEntry
from isaforge.artifacts.wheel_name import WheelName
from isaforge.base.errors import IsaforgeError
from isaforge.base.templating import render_template
from isaforge.isa import machine_code
from isaforge.isa.features import display, ordered
from isaforge.wheels.bundle import runtime
from isaforge.wheels.bundle.builds import DATA, DIST_INFO, LevelBuild
from isaforge.wheels.bundle.layout import StoredBinary
from isaforge.wheels.bundle.probe import Probe
from isaforge.wheels.bundle.probe_library import probe_library

# Other projects install into such a package too, and they may well run on this CPU.
_SHARED_NAMESPACE = re.compile(rb"extend_path|declare_namespace")
_NO_CODE = (tokenize.ENCODING, tokenize.COMMENT, tokenize.NL)


def loader_files(name: WheelName, builds: Sequence[LevelBuild]) -> dict[str, ZipEntry]:
    """The loader's package. It is named after the project, so that bundles never share a file."""
    features = ordered(feature for build in builds for feature in build.features)
    probe = Probe.of(features, name.platform)
    sources = resources.files(runtime)
    configuration = render_template(
        "bundle_loader.py.j2",
        release=f"{name.name} {name.version}",
        builds={b.level: [display([each]) for each in ordered(b.features)] for b in builds},
        masks={display([feature]): hex(probe.mask(feature)) for feature in features},
        probe=probe,
    )
    files = {
        "__init__.py": ZipEntry.of((sources / "__init__.py").read_text("utf-8") + configuration),
        "portable.py": ZipEntry.of(inspect.getsource(machine_code)),
    }
    if "linux" in name.platform:
        files[runtime.PROBE_FILE] = ZipEntry.of(probe_library(probe), executable=True)
    return {f"{_package(name)}/{filename}": member for filename, member in files.items()}


def with_stubs(
    files: Mapping[str, ZipEntry], name: WheelName, binaries: Iterable[StoredBinary]
) -> dict[str, ZipEntry]:
    """Add a stub in the place of each module that the loader is to load."""
    modules: dict[str, dict[int, str]] = defaultdict(dict)
    for binary in binaries:
        if binary.module:
            modules[binary.module] |= dict.fromkeys(binary.levels, basename(binary.path))
    result = dict(files)
    for module, by_level in modules.items():
        # uv leaves a top-level module's bytecode behind when it uninstalls, but not a package's.
        stub, up = (module, "") if "/" in module else (f"{module}/__init__", "../")
        if source := result.pop(f"{stub}.py", None):
            # What mypyc or Cython compiled. Python never ran it, but type checkers read it.
            result[f"{stub}.source.py" if f"{stub}.pyi" in files else f"{stub}.pyi"] = source
        if up and (types := files.get(f"{module}.pyi")):
            result[f"{stub}.pyi"] = types
        choices = {level: up + filename for level, filename in sorted(by_level.items())}
        text = render_template("bundle_stub.py.j2", loader=_package(name), files=choices)
        result[f"{stub}.py"] = ZipEntry.of(text)
    return result


def entrances(files: Mapping[str, ZipEntry], lowest: LevelBuild) -> list[str]:
    """The files that must check the CPU, if some CPUs cannot run even the lowest build.

    These are the outermost packages. A stub would come too late: a package may catch its
    ImportError, or load a library by itself. Top-level modules count if there is no package.
    """
    if not lowest.features:
        return []
    compiled = {path.partition(".")[0] for path in lowest.binaries}
    sources = [path for path in files if not path.startswith((DATA, DIST_INFO))]
    packages = {
        path.removesuffix("__init__.py")
        for path in sources
        if path.endswith("/__init__.py")
        and path.removesuffix(".py") not in compiled
        and not _SHARED_NAMESPACE.search(files[path].read())
    }
    outermost = [one for one in packages if not one.startswith(tuple(packages - {one}))]
    modules = [path for path in sources if path.endswith(".py") and "/" not in path]
    return sorted(f"{package}__init__.py" for package in outermost) or modules


def with_guards(
    files: Mapping[str, ZipEntry], name: WheelName, paths: Iterable[str]
) -> dict[str, ZipEntry]:
    guard = f'__import__("{_package(name)}").bundle.level()  # isaforge: refuse an older CPU\n'
    result = dict(files)
    for path in paths:
        source = files[path].read()
        lines = source.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
        if lines and not lines[-1].endswith(b"\n"):
            lines[-1] += b"\n"
        try:
            lines.insert(_first_statement(b"".join(lines)), guard.encode())
        except (SyntaxError, ValueError, tokenize.TokenError) as error:
            raise IsaforgeError(f"{path} is not Python: {error}", "mend it") from error
        result[path] = ZipEntry.of(b"".join(lines), executable=files[path].executable)
    return result


def _first_statement(source: bytes) -> int:
    """The index of the first line after the docstring and the imports from `__future__`."""
    statement: list[tokenize.TokenInfo] = []
    for token in tokenize.tokenize(io.BytesIO(source).readline):
        if token.type == tokenize.NEWLINE:
            words = [each.string for each in statement if each.type != tokenize.STRING]
            if words[:2] != ["from", "__future__"] and set(words) - {"(", ")"}:
                return statement[0].start[0] - 1
            statement = []
        elif token.type not in _NO_CODE:
            statement.append(token)
    return source.count(b"\n")


def _package(name: WheelName) -> str:
    return f"_isaforge_{name.name.replace('-', '_')}"
