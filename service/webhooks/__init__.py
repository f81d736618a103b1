"""Deliver the outbox's events to webhooks."""
