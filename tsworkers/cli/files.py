"""Commands for the catalogue."""

from tsworkers.cli import arguments as args

app = args.group()
