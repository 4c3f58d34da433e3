"""The JSON documents of `--json`. Each has its JSON Schema in `schemas/`."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping

SCHEMA_VERSION = 1


def print_json(body: Mapping[str, object]) -> None:
    sys.stdout.write(json.dumps({"schema": SCHEMA_VERSION, **body}, indent=2) + "\n")
