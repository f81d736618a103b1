"""Simulated liveness sessions: people, attacks and cameras. `python -m benchmarks.sessions` writes docs/liveness.md."""
