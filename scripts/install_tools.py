"""Install the conda-forge programs that the tests hold isaforge against into one prefix."""

import sys

import rattler

from isaforge.conda.event_loop import finish

TOOLS = [
    "actionlint",
    "conda",
    "conda-build",
    "conda-forge-pinning",
    "conda-index",
    "conda-rattler-solver",
    "conda-smithy",
    "micromamba",
    "pixi",
    "rattler-build",
]


async def install(prefix: str) -> None:
    records = await rattler.solve(
        ["conda-forge"], TOOLS, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    finish(install(sys.argv[1]))
