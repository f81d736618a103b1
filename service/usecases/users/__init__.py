"""Administration of enrolled users."""
