"""A package index of small real wheels, and the `fit` command against it."""

import os

from click.testing import CliRunner

from isaforge.base.files import sha256_of
from isaforge.cli.root import root
from support.extensions import SUFFIX, TAG, extension
from support.packages import pack_wheel
from support.programs import validated


class WheelIndex:
    def __init__(self, folder):
        self.folder = folder
        self.url = folder.as_uri()
        self._links = {}

    def add(self, name, version, level=None, requires=(), *, module=None, about="", **options):
        """A release whose module is built for `level`, or is pure Python."""
        module = module or name.replace("-", "_")
        files = {f"{module}/__init__.py": f"version = {version!r}\n"}
        if level:
            files[f"{module}/__init__.py"] += "from ._core import level\n"
            files[f"{module}/_core{SUFFIX}"] = extension("_core", level)
        metadata = "".join(f"Requires-Dist: {each}\n" for each in requires)
        extras = {each.split("extra == ")[1].strip("'") for each in requires if "extra" in each}
        metadata += "".join(f"Provides-Extra: {each}\n" for each in extras) + f"\n{about}"
        tag = options.pop("tag", TAG if level else "py3-none-any")
        files |= options.pop("files", {})
        wheel = pack_wheel(
            self.folder / name, files, name=name, version=version, tag=tag, metadata=metadata
        )
        return self.link(name, wheel, **options)

    def link(self, name, file, *, yanked=False):
        links = self._links.setdefault(name, [])
        href = f"{file.name}#sha256={sha256_of(file)}"
        links.append(f'<a href="{href}"{" data-yanked" * yanked}>{file.name}</a>')
        (self.folder / name / "index.html").write_text("\n".join(links))
        return file

    def configure(self, monkeypatch):
        """Make it the only index that pip and uv know of."""
        isolate(monkeypatch)
        monkeypatch.setenv("PIP_INDEX_URL", self.url)
        monkeypatch.setenv("UV_DEFAULT_INDEX", self.url)


def isolate(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        if not name.endswith("_CACHE_DIR"):
            monkeypatch.delenv(name)
    for name in "VIRTUAL_ENV", "CONDA_PREFIX":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")


def lab_index(folder):
    """Projects with the histories that real ones have."""
    index = WheelIndex(folder)
    for version, level in ("1.0", 1), ("1.1.0", 1), ("1.1.1", 1), ("1.2.0", 2), ("2.0.0", 3):
        index.add("arrays", version, level)
    index.add("frames", "1.0", requires=["arrays"])
    index.add("plain", "1.0")
    for version in "1.0", "2.0":
        index.add("modern", version, 3)
    index.add("app", "1.0", requires=["middle"])
    index.add("middle", "1.0", requires=["modern"])
    index.add("vectors", "0.1", 1)
    index.add("vectors", "1.0", 3, about="On older CPUs: `pip install vectors-compat`")
    index.add("vectors-compat", "1.0", 2, module="vectors")
    runtimes = ["polars-runtime-32==2.0", "polars-runtime-compat==2.0; extra == 'rtcompat'"]
    index.add("polars", "2.0", requires=runtimes)
    index.add("polars-runtime-32", "2.0", 3, module="_polars_runtime_32")
    index.add("polars-runtime-compat", "2.0", 2, module="_polars_runtime_compat")
    return index


def command(*arguments, status=0):
    """Run isaforge in this process, which spares each call Python's start."""
    result = CliRunner().invoke(root, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def fit(*arguments, status=0):
    return command("fit", *arguments, status=status)


def fit_json(*arguments, status=0):
    return validated("fit", fit(*arguments, "--json", status=status).stdout)


def changes(document):
    return [change["spec"] for listed in document["lists"] for change in listed["changes"]]


def versions(document, index=0):
    return {each["name"]: each["version"] for each in document["lists"][index]["packages"]}
