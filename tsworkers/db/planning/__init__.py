"""The sets that a revision is planned in. They are temporary tables of the planner's own session.

`tables` describes them. `fed` fills those of outside inputs, `pools` each step's pool and the jobs that
it will make, `judging` matches records against a pool, `needs` finds the files that must be there, and
`saving` writes the plan that the roles then follow.
"""
