"""Trains the passive liveness network on composed scenes, from the two MiniFASNet teachers and the scenes' labels.

Only `preparation`, `export` and `report` import the service, so the rest runs on a GPU machine that has just PyTorch,
ONNX and OpenCV.
"""
