"""Measure error rates on labelled photos: run a protocol's trials with a matcher, then summarize and report them."""
