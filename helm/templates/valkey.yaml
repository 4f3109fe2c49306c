{{- if .Values.valkey.enabled }}
{{- $id := list . "valkey" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "tsworkers.metadata" $id | nindent 2 }}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "tsworkers.selector" $id | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tsworkers.selector" $id | nindent 8 }}
    spec:
      {{- include "tsworkers.restrictedPod" (dict "user" 999 "group" 999) | nindent 6 }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      containers:
        - name: valkey
          image: {{ quote .Values.valkey.image }}
          # It keeps nothing: every message is only a wake-up.
          args: [valkey-server, --bind, 0.0.0.0, --port, "6379", --save, "", --requirepass, $(PASSWORD)]
          env: {{- include "tsworkers.secretVariable" (list . "PASSWORD" "valkey-password") | nindent 12 }}
          ports: [{name: main, containerPort: 6379}]
          readinessProbe: {tcpSocket: {port: main}, periodSeconds: 5}
          resources: {{- toYaml .Values.valkey.resources | nindent 12 }}
          {{- include "tsworkers.restrictedContainer" . | nindent 10 }}
---
{{ include "tsworkers.service" (append $id 6379) }}
{{- end }}
