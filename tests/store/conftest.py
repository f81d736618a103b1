"""Fixtures for the store's tests."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from postgres_cluster import PostgresCluster


@pytest.fixture
def cluster(database, skip_or_fail, monkeypatch):
    """Points the environment at a private cluster, run by the programs in TEST_POSTGRES_BIN."""
    if not (bin_directory := os.environ.get("TEST_POSTGRES_BIN")):
        skip_or_fail("needs the directory of PostgreSQL's initdb and pg_ctl in TEST_POSTGRES_BIN")
    with TemporaryDirectory() as directory:
        cluster = PostgresCluster(Path(directory), bin_directory)
        try:
            cluster.create()
            monkeypatch.setenv("EVENLIGHT_DATABASE_URL", cluster.url)
            yield cluster
        finally:
            cluster.crash()
