"""Statuses, transition tables, proposals and errors: the words that every layer shares."""
