"""Keep a worker's metrics working when their directory is deleted, as systemd does to /dev/shm at logout."""

import os
import secrets
from pathlib import Path

from prometheus_client import values


class MetricsFiles:
    """Names this process's metrics files in `directory`. Create it before any metric."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._start_new_files()
        values.ValueClass = values.MultiProcessValue(lambda: self._marker_path.name)

    def recreate_if_deleted(self) -> bool:
        """Start new files if the current ones were deleted, which resets the counters. Return True if so."""
        if is_deleted := not self._marker_path.exists():
            self._start_new_files()
        return is_deleted

    def _start_new_files(self) -> None:
        self._directory.mkdir(0o700, exist_ok=True)
        if (owner := self._directory.lstat().st_uid) != os.geteuid():
            raise PermissionError(f"The metrics directory {self._directory} belongs to another user: uid={owner}")
        marker_path = self._directory / secrets.token_hex(8)
        marker_path.touch()
        self._marker_path = marker_path  # prometheus_client opens new files when this identifier changes.
