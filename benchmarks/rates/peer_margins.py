"""Runs in the peers' interpreter, with the tools' directory and a peer's name as arguments.

It reads a JSON list of [each user's files, the probes' files, eye positions or null], and writes for each the peer's
scores minus its threshold, as users x probes.
"""

import json
import math
import runpy
import sys
from functools import cache
from typing import Any

import cv2
import numpy as np


def main(tools: str, name: str) -> None:
    peer = runpy.run_path(f"{tools}/peer.py")[name.capitalize()]()

    @cache
    def embed(path: str, eyes: tuple[float, ...]) -> Any:
        return peer.describe(cv2.imread(path), np.reshape(eyes, (2, 2)) if eyes else None)

    def compute_margins(own: list[str], probes: list[str], eyes: tuple[float, ...]) -> list[float]:
        enrolled = np.array([vector for path in own if (vector := embed(path, eyes)) is not None])
        return [
            peer.score(enrolled, vector) - peer.threshold if len(enrolled) and vector is not None else -math.inf
            for vector in (embed(path, eyes) for path in probes)
        ]

    jobs = json.load(sys.stdin)
    json.dump(
        [[compute_margins(own, probes, tuple(eyes or ())) for own in users] for users, probes, eyes in jobs], sys.stdout
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
