apiVersion: v1
kind: ConfigMap
metadata: {{- include "tsworkers.metadata" (list . "config") | nindent 2 }}
data:
  config.yaml: | {{- include "tsworkers.config" . | nindent 4 }}
