"""Figures for docs/performance.md. Run one with `uv run python -m benchmarks.NAME`."""
