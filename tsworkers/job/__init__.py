"""The wrapper that runs one parcel on a node, with no database and no Celery."""
