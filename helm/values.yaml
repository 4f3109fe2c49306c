# These defaults give an evaluation install on one node. See values-production.yaml for the rest.

image:
  # Build the Dockerfile, with any extension packages, and push it where the cluster can pull it.
  repository: tsworkers
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The settings file (schema/configuration.json). It lands in a ConfigMap, so put no secret here.
config:
  service:
    log_format: json

logLevel: INFO

secrets:
  # A Secret of your own with the keys database-url, jobs-database-url, broker-url and
  # flower-password; also postgres-password and valkey-password for the bundled servers.
  # Use one with tools that only render the chart, since those would make new passwords each time.
  existingSecret: ""
  # Otherwise these. For the bundled servers and Flower, they are generated once and kept.
  databaseUrl: ""
  jobsDatabaseUrl: ""
  brokerUrl: ""
  flowerPassword: ""

# For the API and every worker: a storage element's keys, for example. Payloads can read these.
#   - name: TSWORKERS_STORAGE__ARCHIVE__OPTIONS__SECRET
#     valueFrom: {secretKeyRef: {name: s3, key: secret}}
env: []
volumes: []
volumeMounts: []

# Of every pod that runs our image. It must be able to write to the storage.
runAs: {user: 10001, group: 10001}

# What each queue gets unless `workers` says otherwise.
workerDefaults:
  replicas: 1
  # Processes in each pod. More than one, so that a plugin that hangs leaves room for the rest.
  concurrency: 2
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 1Gi}
  # Longer than the deadline on a plugin or a backend.
  terminationGracePeriodSeconds: 150
  env: []
  nodeSelector: {}
  tolerations: []

# A Deployment for each queue.
workers:
  feed: {}
  pack: {}
  dispatch: {}
  complete: {}
  lifecycle: {}
  transfers:
    terminationGracePeriodSeconds: 600
  jobs:
    # Each process runs one job at a time. Size the resources for that many payloads.
    concurrency: 2
    resources:
      requests: {cpu: 500m, memory: 1Gi}
      limits: {memory: 4Gi}
    # A stopping pod lets its jobs finish for this long. What is then killed runs again.
    terminationGracePeriodSeconds: 3600

api:
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 1Gi}

beat:
  resources:
    requests: {cpu: 10m, memory: 96Mi}
    limits: {memory: 256Mi}

flower:
  enabled: true
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 1Gi}

# A volume that the API and all workers share, as the storage element `data`.
storage:
  enabled: true
  existingClaim: ""
  # With ReadWriteOnce, every pod that mounts it is kept on one node.
  accessMode: ReadWriteOnce
  size: 20Gi
  className: ""

# One server each, with no replication and no backup.
postgresql:
  enabled: true
  image: postgres:17
  size: 10Gi
  className: ""
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 2Gi}

valkey:
  enabled: true
  image: valkey/valkey:9
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 512Mi}

networkPolicy:
  enabled: true
  # Peers that may reach the API and Flower. Empty means any.
  from: []
  # Egress rules for job workers, and so for payloads, beyond DNS and the bundled servers.
  jobsEgress: []

ingress:
  enabled: false
  className: ""
  annotations: {}
  host: ""
  # Flower is exposed only if this is set.
  flowerHost: ""
  # Default: the ingress controller's own certificate.
  tlsSecret: ""

# These need the Prometheus operator.
monitoring:
  labels: {}
  serviceMonitor:
    enabled: false
    # A Secret whose key `token` holds a viewer's token.
    tokenSecret: ""
  alerts:
    enabled: false
