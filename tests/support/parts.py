"""Builds to merge, with which the pipeline is tested past the compiler."""

from dataclasses import replace

from isaforge.builder.pipeline import BuildOptions, build
from isaforge.conda.channels.index import publish
from isaforge.conda.gate import level_dependency
from isaforge.spec.model import BuildSettings, Spec
from support.packages import library, pack_conda
from support.projects import write_project


class Parts:
    """A package that other machines built, so that nothing here waits for a compiler."""

    def __init__(self, folder):
        self.folder, self.out = folder / "parts", folder / "out"
        source = write_project(folder / "source", {"check.sh": 'exec "$@"'})
        self.folder.mkdir()
        self.spec = Spec(
            folder / "spec.yaml", "probe", "1.0", source, BuildSettings("make"), levels=(1,)
        )
        self.spec.file.touch()

    def add(self, level, *, code=None, gate=None, more=None):
        files = {"lib/libdemo.so": library(self.folder, code or level), **(more or {})}
        string = f"x86_64_v{level}_{100 * (level - 1)}"
        needs = level_dependency(gate or level)
        return pack_conda(self.folder, files, name="probe", build=string, depends=needs)

    def empty_channel(self):
        publish(folder := self.folder.with_name("empty"))
        return folder

    def merge(self, force=False, options=None, **changes):
        options = BuildOptions(merge=(self.folder,), force=force, **options or {})
        return build(replace(self.spec, **changes), self.out, options)
