"""Install the conda-forge programs that the tests hold isaforge against into one prefix."""

import asyncio
import sys

import rattler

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
    asyncio.run(install(sys.argv[1]))
