"""Liveness sessions: the server leads a browser through a check, frame by frame, and then makes one decision."""
