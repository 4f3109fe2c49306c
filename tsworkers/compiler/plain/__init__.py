"""Compiling a workflow that has no `dirac:` field. Start with `rewriting.py`."""
