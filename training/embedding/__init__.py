"""Trains the embedding network, the first-stage network and the distortion classifier together.

Only `preparation` and `export` import the service, so the rest runs on a GPU machine that has just PyTorch, ONNX,
safetensors and OpenCV.
"""
