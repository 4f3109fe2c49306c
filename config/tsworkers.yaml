# /etc/tsworkers/tsworkers.yaml: the same on every host. schema/configuration.json lists every
# setting. A TSWORKERS_ variable overrides this file, with `__` for nesting.

# Naming a database turns local mode off. The real URLs hold passwords, so they are in the .env files.
database_url: ""

# Each directory must exist, at the same path, on the API's host and on every worker's.
# Every submitter can read all of it.
storage:
  data:
    url: /srv/tsworkers/data
  # An object store. Its keys go in the .env files, as TSWORKERS_STORAGE__ARCHIVE__OPTIONS__KEY
  # and TSWORKERS_STORAGE__ARCHIVE__OPTIONS__SECRET.
  # archive:
  #   url: s3://bucket/prefix
  #   options: {endpoint_url: https://s3.example.org}
# Where outputs go unless a document names another element.
output_storage: data

# Where jobs run unless a submission names another backend.
backend: workers
workers:
  # All that a payload sees of the environment.
  path: /usr/local/bin:/usr/bin:/bin
  # On the storage's file system, outputs move without a copy.
  scratch: /srv/tsworkers/scratch
# Folders that payloads may write to, besides their own and /tmp.
# writable: [/var/cache/conditions]

# A Completed workgraph's bookkeeping is removed after this long. Its outputs stay.
archive_after_days: 30

# Beat's sweeps are only the safety net: a task wakes the next role itself.
sweeps:
  feed: {interval_seconds: 5}

service:
  log_format: json
  flower_user: operator
