"""The back end for Python package indexes, which resolves with uv."""
