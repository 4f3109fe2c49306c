# Small enough that jobs stop part-way through a file, and split it.
max_entries: 500
