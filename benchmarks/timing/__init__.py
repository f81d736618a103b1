"""The parts of `benchmarks.speed`. Each has `tables(rig)`."""
