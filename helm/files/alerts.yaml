# Prometheus alert rules. The chart installs them; on plain hosts, add this file to `rule_files`.
groups:
  - name: tsworkers
    rules:
      - alert: TsworkersUnobserved
        expr: absent(tsworkers_broker_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No metrics arrive. The API or the database is down, or the scraper's token expired.
      - alert: TsworkersBrokerDown
        expr: max by (namespace, job) (tsworkers_broker_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The broker does not answer, so no new work starts. Run `tsworkers doctor`.
      - alert: TsworkersBeatSilent
        expr: min by (namespace, job) (tsworkers_beat_age_seconds) > 120
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No sweep runs, so lost wake-ups and retries wait. Restart beat.
      - alert: TsworkersQueueUnserved
        expr: max by (namespace, job, queue) (tsworkers_worker_processes) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker serves the queue {{ $labels.queue }}. Start one.
      - alert: TsworkersWorkWaiting
        expr: max by (namespace, job, queue) (tsworkers_oldest_waiting_seconds{queue!~"jobs|transfers"}) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Work waits on the queue {{ $labels.queue }}. Add workers to it.
      - alert: TsworkersTasksFailing
        expr: max by (namespace, job, role) (tsworkers_failing_tasks) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.role }} task keeps failing. `tsworkers why W` shows its error.
      - alert: TsworkersBlocked
        expr: max by (namespace, job, entity) (tsworkers_blocked) > 0
        for: 4h
        labels: {severity: info}
        annotations:
          summary: Some {{ $labels.entity }} waits for a person. `tsworkers why W` says what mends it.
