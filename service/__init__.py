"""Evenlight: face verification with a per-user threshold for a target false accept rate."""

from importlib.metadata import version

__version__ = version("evenlight")
