"""py-rattler-build as a program: in a process of its own, it can be logged and interrupted.

Its request comes as JSON on standard input, since a channel's address may hold a token.
"""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

import rattler_build
from rattler_build.progress import LogEvent, SimpleProgressCallback


class _Logger(SimpleProgressCallback):
    def on_log(self, event: LogEvent) -> None:
        # What follows this tells how to debug in folders that are about to be deleted.
        _write(event.message.partition("Script execution failed")[0])


def _write(message: str) -> None:
    sys.stdout.buffer.write(f"{message}\n".encode(errors="replace"))
    sys.stdout.buffer.flush()


def _build(recipe: Path, output: Path, channels: list[str]) -> None:
    variants = rattler_build.VariantConfig.from_file_with_context(
        recipe / "variants.yaml", rattler_build.JinjaConfig()
    )
    for variant in rattler_build.Stage0Recipe.from_file(recipe / "recipe.yaml").render(variants):
        variant.run_build(output_dir=output, channels=channels, progress_callback=_Logger())


def main() -> int:
    request = json.load(sys.stdin)
    try:
        _build(Path(request["recipe"]), Path(request["output"]), request["channels"])
    except rattler_build.RattlerBuildError as error:
        # A build error repeats the whole log after its first paragraph.
        _write("error: " + str(error).partition("\n\nBuild log")[0])
        return 1
    return 0


if __name__ == "__main__":
    # rattler's threads have been seen to crash the interpreter as it shuts down.
    os._exit(main())
