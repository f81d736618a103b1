"""The papers' experiments on Yale B, which `benchmarks.papers` runs."""
