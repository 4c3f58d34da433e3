"""Build for each x86-64 level, and audit what a build really requires."""

__version__ = "0.1.0"
