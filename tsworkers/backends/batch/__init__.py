"""What the backends of all batch systems share. Each of those supplies only a `Scheduler`."""
