"""Reading one status of one transformation, in id order."""

# Written as a range over (status, id) so that only the by-status index can give the order.
# With a plain `status =`, stale statistics can send the planner down the whole primary key.
IN_STATUS = """transformation_id = %(transformation)s
    AND (status, id) > (%(status)s, %(after)s) AND status <= %(status)s"""
IN_ORDER = "ORDER BY status, id LIMIT %(limit)s"
