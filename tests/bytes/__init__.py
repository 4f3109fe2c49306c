"""Exactly once for the user's bytes: the command line, real jobs and default settings.

Results are checked against the files themselves.
"""
