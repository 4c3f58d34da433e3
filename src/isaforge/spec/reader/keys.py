"""The keys that a spec may have."""

from __future__ import annotations

from isaforge.spec.reader.sections import Section

KEYS = {
    "": "schema name version summary homepage license license_files maintainers source levels "
    "python python_min cuda gate glibc channels build requirements test benchmark accept selector",
    "source": "path url sha256 patches",
    "cuda": "version capabilities",
    "build": "system languages number directory args environment script script_windows "
    "run_exports abi3",
    "requirements": "build host run",
    "test": "imports commands files conda pypi v1 v2 v3 v4",
    "benchmark": "commands files",
    "accept": "file symbol reason",
    "selector": "version cuda",
}
"""The keys of each section."""

DOTTED = [f"{section}.{key}".lstrip(".") for section, keys in KEYS.items() for key in keys.split()]


def known_section(top: Section, key: str) -> Section:
    return top.section(key).allow(KEYS[key].split(), DOTTED)
