{{- range $queue, $own := .Values.workers }}
{{- $values := mergeOverwrite (deepCopy $.Values.workerDefaults) (deepCopy $own) }}
---
{{ include "tsworkers.deployment" (dict
  "root" $ "component" $queue "values" $values
  "args" (list "worker" "--queues" $queue "--concurrency" (int $values.concurrency) "--heartbeat" "/run/tsworkers/heartbeat")
  "database" (eq $queue "jobs" | ternary "jobs-database-url" "database-url")
  "probes" (include "tsworkers.heartbeatProbes" $)) }}
{{- end }}
