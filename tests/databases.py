"""Empty databases for tests, with direct SQL access that bypasses the service."""

import secrets
from contextlib import contextmanager

import psycopg
from sqlalchemy import NullPool, create_engine, make_url, text

USER_TABLES = ("users", "user_metadata", "templates", "search_codes", "crops", "receipts", "audit", "sessions")


class _Database:
    def __init__(self, data_dir, url):
        self.data_dir, self.url = data_dir, url
        self.engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool)

    def execute_sql(self, statement, **values):
        with self.engine.begin() as connection:
            result = connection.execute(text(statement), values)
            return [tuple(row) for row in result] if result.returns_rows else None

    def read_user_rows(self):
        """Return every row about any user, by table."""
        return {table: set(self.execute_sql(f"SELECT * FROM {table}")) for table in USER_TABLES}


class SqliteForTest(_Database):
    def __init__(self, data_dir):
        super().__init__(data_dir, f"sqlite:///{data_dir / 'evenlight.db'}")

    def read_disk_bytes(self):
        return b"".join(path.read_bytes() for path in self.data_dir.iterdir())


class PostgresForTest(_Database):
    """A role without privileges and its own schema, which is quicker to make than a database."""

    def __init__(self, data_dir, superuser_url):
        self._superuser_url = superuser_url
        self._role, self.password = f"test_{secrets.token_hex(6)}", secrets.token_hex(8)
        url = make_url(superuser_url).set(username=self._role, password=self.password)
        super().__init__(data_dir, url.render_as_string(hide_password=False))

    def __enter__(self):
        self._execute_as_superuser(f"CREATE ROLE {self._role} LOGIN PASSWORD '{self.password}'")
        self._execute_as_superuser(f"CREATE SCHEMA AUTHORIZATION {self._role}")
        return self

    def __exit__(self, *_):
        self.terminate_connections()
        self._execute_as_superuser(f"DROP SCHEMA {self._role} CASCADE; DROP ROLE {self._role}")

    def terminate_connections(self):
        self._execute_as_superuser(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{self._role}'"
        )

    @contextmanager
    def alter_role(self, change, undo):
        """Apply `change` with ALTER ROLE, and `undo` on exit. Each forces the service to reconnect."""
        self._execute_as_superuser(f"ALTER ROLE {self._role} {change}")
        self.terminate_connections()
        yield
        self._execute_as_superuser(f"ALTER ROLE {self._role} {undo}")
        self.terminate_connections()

    def _execute_as_superuser(self, statement):
        with psycopg.connect(self._superuser_url, autocommit=True) as connection:
            connection.execute(statement)
