"""The command line: one thin module a command, imported only when it is called."""

from isaforge.cli.root import main

__all__ = ["main"]
