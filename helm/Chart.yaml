apiVersion: v2
name: tsworkers
description: A Transformation System for scientific data production, on Celery and PostgreSQL
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
