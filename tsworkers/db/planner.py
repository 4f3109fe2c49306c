"""Hints for PostgreSQL's planner. None changes what a query returns.

A transformation grows from nothing to a million rows before the statistics hear of it. The planner then
expects one row for it, and reads all of them for each batch. Each hint rules out one such plan.
`tests/engine/test_plans.py` counts the rows that a query reads with and without the hint. It has no
case that needs NO_BITMAP_SCANS, NO_NESTED_LOOPS or IN_STATUS, and PLAN_ONCE saves only planning time.
"""

# Ends a subquery that is to run once for each outer row, as an index lookup. Without it the planner merges
# the subquery into a join, and may read the whole table.
PER_ROW = "OFFSET 0"

# For every session. Expecting few rows, the planner would fetch and sort a whole pool for each page.
NO_BITMAP_SCANS = "SET enable_bitmapscan = off;"
# For a statement on a table that is small, or was when it was analyzed, and may be large by now.
NO_TABLE_SCANS = "SET LOCAL enable_seqscan = off;"
# For a statement that reads a whole transformation, which a nested loop would do once for each row.
NO_NESTED_LOOPS = "SET LOCAL enable_nestloop = off;"
# Plans a prepared statement once, instead of for each call's parameters.
PLAN_ONCE = "SET LOCAL plan_cache_mode = force_generic_plan;"

# A page of one status, in id order. It is a range over (status, id) so that only the by-status index can
# give the order. With `status =`, the planner may walk the primary key through every other status.
IN_STATUS = """transformation_id = %(transformation)s
    AND (status, id) > (%(status)s, %(after)s) AND status <= %(status)s"""
IN_ORDER = "ORDER BY status, id LIMIT %(limit)s"


def status_as_range(status: str) -> str:
    """`status = ...` for a query that orders by status and id, for the reason given at `IN_STATUS`."""
    return f"status BETWEEN '{status}' AND '{status}'"


def unindexed(condition: str) -> str:
    """A condition that only filters rows, which the query's other conditions must find.

    No index can serve it, so the planner cannot prefer the index of a whole transformation or status
    to that of the few keys that are asked for.
    """
    return f"({condition}) IS TRUE"


IN_TRANSFORMATION = unindexed("transformation_id = %(transformation)s")
