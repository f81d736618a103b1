"""A private PostgreSQL cluster, for tests that crash or upgrade one."""

import os
import shutil
import subprocess


class PostgresCluster:
    """Keeps its data in `directory`/volume and listens only on a socket in `directory`."""

    def __init__(self, directory, bin_directory):
        self.directory, self.bin_directory = directory, bin_directory
        self.data_directory = directory / "volume"
        self.url = f"postgresql://evenlight@/evenlight?host={directory}"
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        if self._user:
            shutil.chown(directory, self._user)

    def run_program(self, *command, check=True):
        """Run `command` as the cluster's owner, with `bin_directory` first on PATH."""
        environment = {"PATH": f"{self.bin_directory}:{os.defpath}", "PGDATA": str(self.data_directory)}
        result = subprocess.run(
            command, user=self._user, cwd=self.directory, env=environment, capture_output=True, text=True
        )
        assert not (check and result.returncode), result.stderr
        return result

    def create(self):
        self.run_program("initdb", "--no-sync", "--auth", "trust", "--username", "evenlight", "--encoding", "UTF8")
        self.start()
        self.run_program("createdb", "--host", self.directory, "--username", "evenlight", "evenlight")

    def start(self):
        """Commits are asynchronous by default and flushed late, so that a crash loses any that is not durable."""
        options = f"-h '' -k {self.directory} -F -c synchronous_commit=off -c wal_writer_delay=10s"
        self.run_program("pg_ctl", "start", "--log", self.directory / "log", "--options", options)

    def crash(self):
        self.run_program("pg_ctl", "stop", "--mode", "immediate", check=False)

    def crash_and_restart(self):
        self.crash()
        self.start()
