"""The small process that starts a job's commands, confines them, and sees all their processes end."""
