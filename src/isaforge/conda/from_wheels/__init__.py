"""Converting wheels to conda packages."""
