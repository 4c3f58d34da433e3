"""Mach-O: the programs and libraries of macOS."""
