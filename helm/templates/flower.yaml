{{- if .Values.flower.enabled }}
{{ include "tsworkers.deployment" (dict
  "root" . "component" "flower" "values" .Values.flower "port" 5555
  "args" (list "flower" "--host" "0.0.0.0" "--port" 5555)
  "env" (include "tsworkers.secretVariable" (list . "TSWORKERS_SERVICE__FLOWER_PASSWORD" "flower-password"))
  "probes" (include "tsworkers.httpProbes" "/healthcheck")) }}
{{- end }}
