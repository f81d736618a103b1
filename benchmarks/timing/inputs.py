"""Photos to time: the frames of tools/frames.py, one of them as an iPhone saves it, and people who differ."""

import io
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image

from benchmarks.environment import BenchmarkEnvironment
from benchmarks.sessions.camera import Camera
from benchmarks.sessions.scenes import Series

WEBCAM, PHONE, HEIC = "640x480", "12 MP", "12 MP HEIC"
WIDTHS = {WEBCAM: 640, PHONE: 4032}
POSES = ((0, 0), (15, 0), (-15, 0), (0, 15), (0, -15))
"""Pans and tilts, in degrees, of photos to enroll."""


@cache
def list_frames(environment: BenchmarkEnvironment, size: str) -> list[Path]:
    """Return near-identical photos of one person."""
    if size == HEIC:
        return [_convert_to_heic(list_frames(environment, PHONE)[1])] * 2
    if not any(environment.directory.glob("*.jpg")):
        subprocess.run([sys.executable, environment.tools / "frames.py", environment.directory], check=True)
    return sorted(environment.directory.glob("webcam-*.jpg" if size == WEBCAM else "phone-*.jpg"))


def render_poses(
    environment: BenchmarkEnvironment, person: int, poses: Sequence[tuple[int, int]] = POSES, size: str = WEBCAM
) -> list[bytes]:
    """One of Pointing'04's ten people in each pose. No two photos are the same."""
    series, rng = Series(environment.shared / "faces" / "pointing" / f"p{person:02d}", 1), np.random.default_rng(0)
    shape = WIDTHS[size], WIDTHS[size] * 3 // 4
    return [Camera().shoot(np.asarray(cv2.resize(series.render_pose(*pose), shape), np.uint8), rng) for pose in poses]


def _convert_to_heic(jpeg: Path) -> Path:
    """In tiles of 512 pixels, with a thumbnail."""
    file = io.BytesIO()
    options = {"quality": 50, "tile_size": 512, "thumbnails": [320], "enc_params": {"preset": "veryfast"}}
    pillow_heif.from_pillow(Image.open(jpeg)).save(file, **options)
    jpeg.with_suffix(".heic").write_bytes(file.getvalue())
    return jpeg.with_suffix(".heic")
