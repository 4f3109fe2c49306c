"""Celery: queues, tasks and beat. `celery -A tsworkers.tasks.app` finds the application."""
