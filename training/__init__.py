"""Rebuilds the networks and profiles that ship in the wheel. See docs/training.md."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Before the quantizer imports ONNX Runtime.
