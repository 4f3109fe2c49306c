{{- if .Values.postgresql.enabled }}
{{- $id := list . "postgresql" }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "tsworkers.metadata" $id | nindent 2 }}
spec:
  serviceName: {{ include "tsworkers.name" . }}-postgresql
  selector:
    matchLabels: {{- include "tsworkers.selector" $id | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tsworkers.selector" $id | nindent 8 }}
    spec:
      {{- include "tsworkers.restrictedPod" (dict "user" 999 "group" 999) | nindent 6 }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      containers:
        - name: postgresql
          image: {{ quote .Values.postgresql.image }}
          args: [postgres, --max_connections=300, --shared_buffers=256MB]
          env:
            - {name: POSTGRES_USER, value: tsworkers}
            # Below the mount, since the server insists on owning its folder.
            - {name: PGDATA, value: /var/lib/postgresql/data/17}
            {{- include "tsworkers.secretVariable" (list . "POSTGRES_PASSWORD" "postgres-password") | nindent 12 }}
          ports: [{name: main, containerPort: 5432}]
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=tsworkers]}
            timeoutSeconds: 5
            periodSeconds: 5
          resources: {{- toYaml .Values.postgresql.resources | nindent 12 }}
          {{- include "tsworkers.restrictedContainer" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: run, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: run, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ .Values.postgresql.size }}}}
        {{- with .Values.postgresql.className }}
        storageClassName: {{ quote . }}
        {{- end }}
---
{{ include "tsworkers.service" (append $id 5432) }}
{{- end }}
