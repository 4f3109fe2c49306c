"""All the SQL. Functions here take a `Session` and hold no rules."""
