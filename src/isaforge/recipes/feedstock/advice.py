"""What conda-forge will want that a spec does not give, or does otherwise than the spec says."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from isaforge.recipes.feedstock.recipe import abi3_python
from isaforge.recipes.sources import names_version, stable_source
from isaforge.spec.markers import applying, name_of
from isaforge.spec.model import DEFAULT_CHANNELS, Spec
from isaforge.spec.pythons import is_free_threaded, minor_version


def advice(spec: Spec) -> Iterator[str]:
    about = spec.about
    linted = {
        "summary": about.summary,
        "homepage": about.homepage,
        "license": about.license,
        "license_files": about.license_files,
        "maintainers": about.maintainers,
        "test": spec.test,
    }
    if missing := [key for key, value in linted.items() if not value]:
        yield f"conda-forge's linter wants more: add {', '.join(missing)} to {spec.file}"
    if isinstance(source := stable_source(spec.source), Path):
        yield "conda-forge builds only what it can download: give the spec a source.url"
    elif not names_version(source.url, spec.version):
        yield f"the source's URL does not hold {spec.version}, so the bot cannot find new releases"
    if spec.channels != DEFAULT_CHANNELS:
        yield "a feedstock takes its requirements from conda-forge alone, not the spec's channels"
    if 1 not in spec.levels:
        yield "v1 is built too, since it is what other architectures and unknown CPUs get"
    if 4 in spec.levels:
        yield "v4 can be built anywhere, but tested only on a CI machine with AVX-512"
    yield from _about_pythons(spec)


def _about_pythons(spec: Spec) -> Iterator[str]:
    for python in filter(is_free_threaded, spec.pythons):
        migration = f"python{python.replace('.', '')}.yaml"
        yield f"for Python {python}, copy conda-forge's {migration} into .ci_support/migrations"
    if not (oldest := abi3_python(spec)):
        return
    if spec.python_min and minor_version(spec.python_min) < minor_version(oldest):
        yield (
            f"the abi3 build is for Python {oldest} and later: if the project's stable ABI starts"
            f' at {spec.python_min}, set `python: ["{spec.python_min}"]`'
        )
    run = spec.requirements.run
    later = {*map(name_of, applying(run, "3.99"))} - {*map(name_of, applying(run, oldest))}
    for name in sorted(later):
        yield f"one abi3 build serves every Python, so it lacks {name} unless its marker goes"
