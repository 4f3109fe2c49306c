"""What a user or an operator can ask. Each change is logged with its author."""
