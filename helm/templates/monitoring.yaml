{{- define "tsworkers.monitoringMetadata" -}}
{{- $metadata := include "tsworkers.metadata" . | fromYaml }}
{{- merge $metadata (dict "labels" (first .).Values.monitoring.labels) | toYaml }}
{{- end }}

{{- define "tsworkers.monitor" -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "tsworkers.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "tsworkers.selector" . | nindent 6 }}
{{- end }}

{{- with .Values.monitoring }}
{{- if .serviceMonitor.enabled }}
---
{{ include "tsworkers.monitor" (list $ "api") }}
  endpoints:
    - port: main
      path: /v1/metrics
      authorization:
        credentials:
          name: {{ required "Set monitoring.serviceMonitor.tokenSecret." .serviceMonitor.tokenSecret }}
          key: token
{{- if $.Values.flower.enabled }}
---
{{- /* The operator takes even the user's name only from a Secret. */}}
apiVersion: v1
kind: Secret
metadata: {{- include "tsworkers.metadata" (list $ "flower-user") | nindent 2 }}
data:
  user: {{ dig "service" "flower_user" "operator" $.Values.config | b64enc }}
---
{{ include "tsworkers.monitor" (list $ "flower") }}
  endpoints:
    - port: main
      basicAuth:
        username: {name: {{ include "tsworkers.name" $ }}-flower-user, key: user}
        password: {name: {{ include "tsworkers.secret" $ }}, key: flower-password}
{{- end }}
{{- end }}
{{- if .alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "tsworkers.monitoringMetadata" (list $ "alerts") | nindent 2 }}
spec: {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- end }}
