"""Enrollment, by request and by bulk import."""
