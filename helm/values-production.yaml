# A starting point for production: your own PostgreSQL, Valkey and shared file system.

image:
  repository: registry.example.org/tsworkers

secrets:
  existingSecret: tsworkers-credentials

postgresql: {enabled: false}
valkey: {enabled: false}

storage:
  existingClaim: tsworkers-data
  accessMode: ReadWriteMany

api: {replicas: 2}
workerDefaults: {replicas: 2, concurrency: 4}
workers:
  jobs:
    replicas: 8
    concurrency: 4
    resources:
      requests: {cpu: 4, memory: 8Gi}
      limits: {memory: 8Gi}
    terminationGracePeriodSeconds: 86400

networkPolicy:
  jobsEgress:
    # The database and the broker. Add any storage that jobs reach over the network.
    - to: [{ipBlock: {cidr: 192.0.2.0/24}}]
      ports: [{port: 5432}, {port: 6379}]

ingress:
  enabled: true
  host: tsworkers.example.org
  flowerHost: flower.example.org
  tlsSecret: tsworkers-tls

monitoring:
  serviceMonitor: {enabled: true, tokenSecret: tsworkers-prometheus}
  alerts: {enabled: true}
