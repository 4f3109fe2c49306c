"""The `data` backend, which makes and removes replicas."""
