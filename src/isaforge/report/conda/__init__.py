"""The reports on conda channels and packages."""
