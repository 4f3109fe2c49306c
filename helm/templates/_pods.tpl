{{/* What the restricted pod security level asks of a pod. Takes {user, group}. */}}
{{- define "tsworkers.restrictedPod" -}}
automountServiceAccountToken: false
{{- /* These would add variables that start with TSWORKERS_. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ int .user }}
  runAsGroup: {{ int .group }}
  fsGroup: {{ int .group }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "tsworkers.restrictedContainer" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The file outlives a container's restart, so only a fresh one counts. */}}
{{- define "tsworkers.heartbeatProbes" -}}
{{- $fresh := `exec: {command: [sh, -c, 'find /run/tsworkers/heartbeat -newermt "-60 seconds" | grep -q .']}` -}}
startupProbe: { {{- $fresh }}, timeoutSeconds: 5, periodSeconds: 5, failureThreshold: 60}
livenessProbe: { {{- $fresh }}, timeoutSeconds: 5, periodSeconds: 20, failureThreshold: 3}
{{- end }}

{{/* Takes the path. */}}
{{- define "tsworkers.httpProbes" -}}
{{- $get := printf "httpGet: {path: %s, port: main}, timeoutSeconds: 5" . -}}
startupProbe: { {{- $get }}, periodSeconds: 5, failureThreshold: 60}
readinessProbe: { {{- $get }}, periodSeconds: 10}
livenessProbe: { {{- $get }}, periodSeconds: 20, failureThreshold: 6}
{{- end }}

{{/* What our containers share. Takes the same as tsworkers.deployment. */}}
{{- define "tsworkers.container" -}}
{{- $values := .root.Values -}}
image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
{{ include "tsworkers.restrictedContainer" . }}
resources: {{- toYaml .values.resources | nindent 2 }}
volumeMounts:
  - {name: config, mountPath: /etc/tsworkers, readOnly: true}
  - {name: run, mountPath: /run/tsworkers}
  - {name: tmp, mountPath: /tmp}
  {{- if .database }}
  {{- if $values.storage.enabled }}
  - {name: data, mountPath: /var/lib/tsworkers}
  {{- end }}
  {{- with $values.volumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
  {{- end }}
env:
  - {name: TSWORKERS_CONFIG, value: /etc/tsworkers/config.yaml}
  {{- include "tsworkers.secretVariable" (list .root "TSWORKERS_BROKER_URL" "broker-url") | nindent 2 }}
  {{- if .database }}
  {{- include "tsworkers.secretVariable" (list .root "TSWORKERS_DATABASE_URL" .database) | nindent 2 }}
  {{- with $values.env }}{{ toYaml . | nindent 2 }}{{ end }}
  {{- end }}
  {{- with .values.env }}{{ toYaml . | nindent 2 }}{{ end }}
  {{- with .env }}{{ . | nindent 2 }}{{ end }}
{{- end }}

{{/*
One role's Deployment, with its disruption budget and any Service. Takes root, component, values,
args and probes; optionally port, env (as text), and database: the Secret's key for its URL.
A role with no database gets no storage either.
*/}}
{{- define "tsworkers.deployment" -}}
{{- $values := .root.Values }}
{{- $id := list .root .component }}
{{- $single := not (hasKey .values "replicas") }}
{{- $mounts := and .database $values.storage.enabled }}
{{- $together := and $mounts (eq $values.storage.accessMode "ReadWriteOnce") -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "tsworkers.metadata" $id | nindent 2 }}
spec:
  replicas: {{ ternary 1 (int .values.replicas) $single }}
  strategy: {type: {{ ternary "Recreate" "RollingUpdate" $single }}}
  selector:
    matchLabels: {{- include "tsworkers.selector" $id | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tsworkers.labels" $id | nindent 8 }}
        {{- if $together }}
        tsworkers/volume: data
        {{- end }}
      annotations:
        checksum/config: {{ include "tsworkers.config" .root | sha256sum }}
        checksum/secrets: {{ toJson $values.secrets | sha256sum }}
    spec:
      {{- include "tsworkers.restrictedPod" $values.runAs | nindent 6 }}
      terminationGracePeriodSeconds: {{ dig "terminationGracePeriodSeconds" 30 .values | int }}
      imagePullSecrets: {{ toJson $values.image.pullSecrets }}
      nodeSelector: {{ .values.nodeSelector | default dict | toJson }}
      tolerations: {{ .values.tolerations | default list | toJson }}
      {{- if $together }}
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "tsworkers.release" .root | nindent 18 }}
                  tsworkers/volume: data
      {{- end }}
      {{- if eq (.database | default "") "database-url" }}
      # Not a hook, which `helm install --wait` would hold back until these pods were ready.
      # The first pod migrates under a lock, and the others find nothing to do.
      initContainers:
        - name: migrate
          args: [tsworkers, db, upgrade]
          {{- $jobs := include "tsworkers.secretVariable" (list .root "TSWORKERS_SERVICE__JOBS_DATABASE_URL" "jobs-database-url") }}
          {{- include "tsworkers.container" (set (omit . "env") "env" $jobs) | nindent 10 }}
      {{- end }}
      containers:
        - name: {{ .component }}
          args: {{ concat (list "tsworkers") .args (list "--log-level" $values.logLevel) | toStrings | toJson }}
          {{- with .port }}
          ports: [{name: main, containerPort: {{ . }}}]
          {{- end }}
          {{- .probes | nindent 10 }}
          {{- include "tsworkers.container" . | nindent 10 }}
      volumes:
        - {name: config, configMap: {name: {{ include "tsworkers.name" .root }}-config}}
        - {name: run, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- if $mounts }}
        - name: data
          persistentVolumeClaim:
            claimName: {{ $values.storage.existingClaim | default (printf "%s-data" (include "tsworkers.name" .root)) }}
        {{- end }}
        {{- if and .database $values.volumes }}{{ toYaml $values.volumes | nindent 8 }}{{ end }}
{{- if not $single }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "tsworkers.metadata" $id | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "tsworkers.selector" $id | nindent 6 }}
{{- end }}
{{- with .port }}
---
{{ include "tsworkers.service" (append $id .) }}
{{- end }}
{{- end }}
