"""Local mode: the whole cluster on one machine, private to its user."""
