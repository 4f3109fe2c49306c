{{- /* Two beats would double every sweep, so it has no `replicas` and is recreated. */ -}}
{{ include "tsworkers.deployment" (dict
  "root" . "component" "beat" "values" .Values.beat
  "args" (list "beat" "--heartbeat" "/run/tsworkers/heartbeat")
  "probes" (include "tsworkers.heartbeatProbes" .)) }}
