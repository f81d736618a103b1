"""Embedding: from an aligned crop to a vector in each stream."""
