"""Commands for single jobs."""

from tsworkers.cli import arguments as args

app = args.group()
job = args.group("Run one CWL process, here or on a backend.")
app.add_typer(job, name="job")
