"""The commands that measure the figures in docs/."""
