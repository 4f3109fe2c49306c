{{- if and .Values.storage.enabled (not .Values.storage.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "tsworkers.metadata" (list . "data") | nindent 2 }}
  # Uninstalling must not delete a production's files.
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [{{ .Values.storage.accessMode }}]
  resources: {requests: {storage: {{ .Values.storage.size }}}}
  {{- with .Values.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
