{{/* Short enough for the longest component's name, and a StatefulSet's suffix, to follow. */}}
{{- define "tsworkers.name" -}}
{{- contains "tsworkers" .Release.Name | ternary .Release.Name (printf "%s-tsworkers" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{- define "tsworkers.secret" -}}
{{- .Values.secrets.existingSecret | default (include "tsworkers.name" .) -}}
{{- end }}

{{- define "tsworkers.release" -}}
app.kubernetes.io/name: tsworkers
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The next three take (list $ COMPONENT). */}}
{{- define "tsworkers.selector" -}}
{{ include "tsworkers.release" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "tsworkers.labels" -}}
{{ include "tsworkers.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "tsworkers.metadata" -}}
name: {{ include "tsworkers.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace }}
labels: {{- include "tsworkers.labels" . | nindent 2 }}
{{- end }}

{{/* (list $ VARIABLE KEY) */}}
{{- define "tsworkers.secretVariable" -}}
- name: {{ index . 1 }}
  valueFrom: {secretKeyRef: {name: {{ include "tsworkers.secret" (first .) }}, key: {{ last . }}}}
{{- end }}

{{/* (list $ COMPONENT PORT) */}}
{{- define "tsworkers.service" -}}
apiVersion: v1
kind: Service
metadata: {{- include "tsworkers.metadata" (initial .) | nindent 2 }}
spec:
  selector: {{- include "tsworkers.selector" (initial .) | nindent 4 }}
  ports: [{name: main, port: {{ last . }}, targetPort: main}]
{{- end }}
