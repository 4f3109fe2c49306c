"""Statuses, transition tables, proposals and errors: the types that every layer shares."""
