{{- if not .Values.secrets.existingSecret }}
{{- $name := include "tsworkers.name" . }}
{{- $given := .Values.secrets }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- $data := dict }}
{{- range list "postgres-password" "jobs-password" "valkey-password" "flower-password" }}
{{- $_ := set $data . (get $kept . | b64dec | default (randAlphaNum 32)) }}
{{- end }}
{{- $urls := dict }}
{{- if .Values.postgresql.enabled }}
{{- $url := "postgresql://%s:%s@%s-postgresql:5432/tsworkers" }}
{{- $_ := set $urls "databaseUrl" (printf $url "tsworkers" (get $data "postgres-password") $name) }}
{{- $_ := set $urls "jobsDatabaseUrl" (printf $url "tsworkers_jobs" (get $data "jobs-password") $name) }}
{{- end }}
{{- if .Values.valkey.enabled }}
{{- $_ := set $urls "brokerUrl" (printf "redis://:%s@%s-valkey:6379/0" (get $data "valkey-password") $name) }}
{{- end }}
{{- range list "databaseUrl" "jobsDatabaseUrl" "brokerUrl" }}
{{- $missing := printf "Without the bundled server, set secrets.%s or secrets.existingSecret." . }}
{{- $_ := set $data (kebabcase .) (get $given . | default (get $urls .) | required $missing) }}
{{- end }}
{{- with $given.flowerPassword }}{{ $_ := set $data "flower-password" . }}{{ end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tsworkers.labels" (list . "secret") | nindent 4 }}
  {{- if .Values.postgresql.enabled }}
  # The database's volume outlives the release, and opens only with these passwords.
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
data:
  {{- range $key, $value := $data }}
  {{ $key }}: {{ b64enc $value }}
  {{- end }}
{{- end }}
