"""Tables, queries and encryption, on SQLite or PostgreSQL."""
