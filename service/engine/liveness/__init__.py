"""Liveness: the active check of a session, in `active.py`, and the passive check of single frames, in `passive.py`."""
