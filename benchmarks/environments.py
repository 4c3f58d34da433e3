"""Virtual environments with published wheels in them, made once."""

import subprocess
import sys

from measure import DOWNLOADS


def python_with(*requirements):
    prefix = DOWNLOADS / "environments" / "+".join(requirements)
    python, done = prefix / "bin" / "python", prefix / "installed"
    if not done.exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, prefix], check=True)
        install = [*uv, "pip", "install", "--python", python, "--only-binary", ":all:"]
        subprocess.run([*install, *requirements], check=True)
        done.touch()
    return python
