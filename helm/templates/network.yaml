{{- define "tsworkers.policy" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "tsworkers.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "tsworkers.selector" . | nindent 6 }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- if not (or $policy.jobsEgress (and .Values.postgresql.enabled .Values.valkey.enabled)) }}
{{- fail "Job workers could not reach your database and broker. Allow that in networkPolicy.jobsEgress." }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "tsworkers.metadata" (list . "closed") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "tsworkers.release" . | nindent 6 }}
  policyTypes: [Ingress]
{{- range list "api" "flower" }}
---
{{ include "tsworkers.policy" (list $ .) }}
  policyTypes: [Ingress]
  ingress: [{ports: [{port: main}], from: {{ toJson $policy.from }}}]
{{- end }}
{{- range list "postgresql" "valkey" }}
{{- if (get $.Values .).enabled }}
---
{{ include "tsworkers.policy" (list $ .) }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: main}]
      from:
        - podSelector:
            matchLabels: {{- include "tsworkers.release" $ | nindent 14 }}
{{- end }}
{{- end }}
---
{{ include "tsworkers.policy" (list . "jobs") }}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 5432}, {port: 6379}]
      to:
        - podSelector:
            matchLabels: {{- include "tsworkers.release" . | nindent 14 }}
    {{- with $policy.jobsEgress }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
