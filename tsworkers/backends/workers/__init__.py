"""The `workers` backend: a queue in our database, and the slots that claim jobs from it."""
