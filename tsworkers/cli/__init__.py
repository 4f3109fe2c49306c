"""The command line: argument parsing and printing. Heavy imports wait until a command needs them."""

from tsworkers.cli.main import main

__all__ = ["main"]
