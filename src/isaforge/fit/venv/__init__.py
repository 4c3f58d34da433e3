"""Repairing the packages that pip or uv installed."""
