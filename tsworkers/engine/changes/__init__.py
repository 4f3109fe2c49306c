"""Changes that several roles, and operators' commands, make within a batch."""
