"""Small channels that stand for what others have published."""

from isaforge.conda.channels.index import publish
from support.packages import library, pack_conda

CARRYLESS = '__attribute__((constructor)) void start(void) { asm("pclmulqdq $0, %xmm0, %xmm0"); }'
"""The source of a library that needs PCLMULQDQ, which belongs to no level."""


class Upstream:
    def __init__(self, folder):
        self.folder = folder

    def add(self, name, version, level=None, *, python=None, depends=(), files=None, **index):
        """A package with a library that needs `level`, or with no level an empty one."""
        if level:
            files = {f"lib/lib{name}.so": library(self.folder / "scratch", level)}
        if python:
            depends = [*depends, f"python {python}.*"]
            index.setdefault("build", f"py{python.replace('.', '')}_0")
        folder = self.folder / "linux-64"
        pack_conda(folder, files or {}, name=name, version=version, depends=list(depends), **index)

    def pythons(self, *versions):
        """Empty stand-ins for Python, and for the pip that conda installs with it."""
        self.add("pip", "1")
        for version in versions:
            self.add("python", f"{version}.0")

    def publish(self, packages=()):
        publish(self.folder, packages)
        return self.folder
