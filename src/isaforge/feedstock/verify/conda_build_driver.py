"""Run by conda-build's own Python, so it imports nothing of ours.

Reads a question as JSON from standard input, and writes the rendered recipes to the file named,
whose folder is its scratch space.
"""

import json
import sys
from pathlib import Path
from typing import Any

import yaml
from conda_build.config import Config
from conda_build.render import render_metadata_tuples, render_recipe


def job_pins(file: str, key: str, platform: str) -> dict[str, Any]:
    """A job's pins for one Python, without the level, which the recipe's own config must give."""
    pins: dict[str, Any] = yaml.load(Path(file).read_text(), Loader=yaml.BaseLoader)
    pins.pop(key, None)
    groups = [[name for name in group if name in pins] for group in pins.get("zip_keys", [])]
    with_python = next((group for group in groups if "python" in group), ["python"])
    pins.update({name: pins[name][:1] for name in with_python if name in pins})
    return {**pins, "target_platform": [platform], **({"zip_keys": groups} if groups else {})}


def render(question: dict[str, Any], job: dict[str, Any], scratch: Path) -> list[dict[str, Any]]:
    system, _, architecture = job["platform"].partition("-")
    config = Config(platform=system, arch=architecture, croot=str(scratch), verbose=False)
    config.ignore_system_variants = config.no_download_source = True
    config.set_build_id = False
    if job["file"]:
        pins = scratch / "pins.yaml"
        pins.write_text(yaml.safe_dump(job_pins(job["file"], question["key"], job["platform"])))
        config.variant_config_files = [str(pins)]
    else:
        config.exclusive_config_files = [question["pinning"]]
    variants = render_recipe(
        question["folder"],
        config=config,
        no_download_source=True,
        reset_build_id=False,
        bypass_env_check=True,
    )
    # One variant at a time, as CI does, so that a package that two levels share is seen in both.
    return [
        {
            "meta": output.meta,
            "string": output.build_id(),
            "number": output.build_number(),
            "noarch": bool(output.noarch or output.noarch_python),
            "level": output.config.variant.get(question["key"], 1),
            "variant": {name: output.config.variant[name] for name in output.get_used_vars()},
        }
        for variant in variants
        for output, _, _ in render_metadata_tuples(
            [variant], config=config, finalize=False, bypass_env_check=True
        )
    ]


def main() -> None:
    question = json.load(sys.stdin)
    answer: dict[str, object] = {}
    for job in question["jobs"]:
        try:
            answer[job["name"]] = render(question, job, Path(sys.argv[1]).parent)
        except (Exception, SystemExit) as error:
            answer[job["name"]] = str(error) or type(error).__name__
    Path(sys.argv[1]).write_text(json.dumps(answer, default=str))


if __name__ == "__main__":
    main()
