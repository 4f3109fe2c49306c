{{/* The settings file. Naming a database_url, even an empty one, is what turns local mode off. */}}
{{- define "tsworkers.config" -}}
{{- $config := dict "database_url" "" }}
{{- if .Values.storage.enabled }}
{{- $_ := set $config "storage" (dict "data" (dict "url" "/var/lib/tsworkers")) }}
{{- else if not .Values.config.storage }}
{{- fail "With storage.enabled=false, name your storage elements in config.storage." }}
{{- end }}
{{- mergeOverwrite $config (deepCopy .Values.config) | toYaml }}
{{- end }}
