"""The directories that training reads and writes."""

from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).resolve().parent.parent
SHARED_DIRECTORY = PROJECT_DIRECTORY.parent / "shared"
BUILD_DIRECTORY = PROJECT_DIRECTORY / "build" / "training"
"""Caches and checkpoints. A step whose result is here is not run again."""
