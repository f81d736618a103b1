"""Limits on guessing: lockout per user, and leaky buckets per key and source."""
