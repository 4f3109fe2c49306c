{{- with .Values.ingress }}
{{- if .enabled }}
{{- $hosts := dict "api" (required "Set ingress.host." .host) }}
{{- if and .flowerHost $.Values.flower.enabled }}{{ $_ := set $hosts "flower" .flowerHost }}{{ end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "tsworkers.metadata" (list $ "ingress") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  # Always, since tokens and passwords travel in headers.
  tls:
    - hosts: {{ values $hosts | sortAlpha | toJson }}
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    {{- range $component, $host := $hosts }}
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "tsworkers.name" $ }}-{{ $component }}, port: {name: main}}
    {{- end }}
{{- end }}
{{- end }}
