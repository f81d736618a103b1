"""The parts of docs/accuracy.md. Each measures one engine with an `AccuracyEvaluator`."""
