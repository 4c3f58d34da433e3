"""The process that renders a recipe.yaml with the embedded rattler-build.

Reads a pickled Rendering from standard input, and writes the answer to standard output.
"""

from __future__ import annotations

import faulthandler
import json
import pickle
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

from rattler_build import JinjaConfig, RattlerBuildError, Stage0Recipe, VariantConfig
from rattler_build.render import RenderConfig, RenderedVariant
from rattler_build.tool_config import PlatformConfig

from isaforge.feedstock.parse.document import Document, indented
from isaforge.feedstock.parse.jobs import CiJob
from isaforge.feedstock.verify.builds import Rendered, RenderedBuild, Rendering, as_lines

_TOP_LEVEL = ("schema_version", "context", "extra")


def main() -> None:
    rendering: Rendering = pickle.load(sys.stdin.buffer)
    # Python heeds no signal during a render, which must end at Ctrl-C, and if its asker is gone.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    faulthandler.dump_traceback_later(rendering.seconds + 1, exit=True)
    pickle.dump(render_jobs(rendering), sys.stdout.buffer)


def render_jobs(rendering: Rendering) -> Rendered:
    rendered: Rendered = {}
    for job in rendering.jobs:
        try:
            rendered[job.name] = _render(rendering, job)
        except RattlerBuildError as error:
            rendered[job.name] = str(error)
    return rendered


def _render(rendering: Rendering, job: CiJob) -> list[RenderedBuild]:
    platform = PlatformConfig(
        target_platform=job.platform, build_platform=job.platform, experimental=True
    )
    own = _config(rendering.config, platform)
    if job.file:
        config = own.merge(VariantConfig.from_file(job.file))
    else:
        config = _config(rendering.pinning, platform).merge(own)
    values = {key: given for key, given in config.to_dict().items() if None not in given}
    values["target_platform"] = [job.platform]
    values.pop(rendering.key, None)
    zipped = [[key for key in keys if key in values] for keys in config.zip_keys or ()]
    recipe = _parse(rendering.recipe)
    builds = []
    # One level at a time, as CI does, so that a package that two levels share is seen in both.
    for level in own.get_values(rendering.key) or [None]:
        chosen = {} if level is None else {rendering.key: [level]}
        variants = recipe.render(VariantConfig(values | chosen, zipped), RenderConfig(platform))
        builds += [_build(variant, rendering, int(level or 1)) for variant in variants]
    return builds


def _parse(path: Path) -> Stage0Recipe:
    """The embedded renderer heeds `skip` only in a list of outputs, so one package becomes one."""
    recipe = Document(path)
    if recipe.root.find("outputs"):
        return Stage0Recipe.from_file(path)
    top, output = ["recipe:", "  name: single"], ["outputs:", "  -"]
    for section in recipe.root.children:
        lines = recipe.lines[section.line : section.end]
        if section.key in _TOP_LEVEL:
            top += lines
        else:
            output += indented(lines, 4)
    with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".yaml") as file:
        file.write("\n".join([*top, *output, ""]).encode(errors="replace"))
        file.flush()
        return Stage0Recipe.from_file(file.name)


def _config(path: Path, platform: PlatformConfig) -> VariantConfig:
    if not path.exists():
        return VariantConfig()
    if path.name == "variants.yaml":
        return VariantConfig.from_file_with_context(path, JinjaConfig(platform=platform))
    return VariantConfig.from_conda_build_config(path, JinjaConfig(platform=platform))


def _build(rendered: RenderedVariant, rendering: Rendering, level: int) -> RenderedBuild:
    text = json.dumps(rendered.recipe.to_dict(), default=str)
    recipe = json.loads(text.replace(str(rendering.recipe.parent), ""))
    build, requirements = recipe.pop("build"), recipe.pop("requirements", {})
    ignored = requirements.pop("ignore_run_exports", {})
    pins = rendered.pin_subpackages
    script = build.pop("script", None)
    if isinstance(script, dict):
        script, build["script"] = script.pop("content", None), script
    # Stages are not packages, and our edits to them are seen in the packages that they feed.
    for key in ("context", "used_variant", "staging_caches"):
        recipe.pop(key, None)
    exports = requirements.pop("run_exports", None)
    left_out = {rendering.key, *pins, *(name.replace("-", "_") for name in pins)}
    return RenderedBuild(
        name=recipe["package"]["name"],
        variant=tuple(
            (k, str(v)) for k, v in sorted(rendered.variant.items()) if k not in left_out
        ),
        level=level,
        string=build.pop("string"),
        number=build.pop("number", 0),
        noarch=bool(build.get("noarch")),
        requirements={
            section: tuple(_spec(spec, pins) for spec in specs)
            for section, specs in requirements.items()
        },
        ignored_exports=tuple(name for names in ignored.values() for name in names),
        weight=str(build.pop("variant", {}).get("down_prioritize_variant") or ""),
        script=_commands(rendering.recipe.parent, as_lines(script)),
        rest={**recipe, **build, "run_exports": exports},
    )


def _spec(spec: Any, pins: dict[str, Any]) -> str:
    if isinstance(spec, str):
        return spec
    subpackage = spec.get("pin_subpackage", {}) if isinstance(spec, dict) else {}
    if subpackage.get("exact") and (pin := pins.get(subpackage["name"])):
        return f"{pin.name} {pin.version} {pin.build_string}"
    return json.dumps(spec)


def _commands(folder: Path, script: tuple[str, ...]) -> tuple[str, ...]:
    """A lone word is run as a file where there is one, but not once it follows a command."""
    is_file = any(script in [(path.name,), (path.stem,)] for path in folder.iterdir())
    return (f"the file {script[0]}",) if is_file else script


if __name__ == "__main__":
    main()
