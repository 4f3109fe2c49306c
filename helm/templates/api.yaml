{{- /* On the socket, `kubectl exec` is an admin with no token: that is how the first is made. */ -}}
{{ include "tsworkers.deployment" (dict
  "root" . "component" "api" "values" .Values.api "port" 8000
  "args" (list "serve" "--host" "0.0.0.0" "--port" 8000 "--socket" "/run/tsworkers/api.sock")
  "database" "database-url"
  "env" "- {name: TSWORKERS_SERVER, value: 'unix:/run/tsworkers/api.sock'}"
  "probes" (include "tsworkers.httpProbes" "/healthz")) }}
