"""Head poses from Pointing'04 (Gourier, Hall and Crowley 2004), and the angles between its photos."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from service.engine import Floats, Pixels

PAN_STEP, MAX_PAN = 15, 60
"""Degrees."""
PEOPLE = {"tuning": range(1, 6), "reporting": range(6, 11)}


@dataclass(frozen=True)
class Series:
    """One person's photos from one capture session. A positive pan is to the person's own right."""

    directory: Path
    number: int

    @cache  # noqa: B019
    def render_pose(self, pan: int, tilt: int = 0) -> Pixels:
        """Return the photo at `pan` and `tilt` degrees. Between two pans, the nearer is warped along optical flow."""
        nearest = PAN_STEP * round(pan / PAN_STEP)
        if pan == nearest:
            path = self.directory / f"s{self.number}_tilt{tilt:+03d}_pan{pan:+03d}.jpg"
            return np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR), np.uint8)
        photo = self.render_pose(nearest, tilt)
        flow = _compute_flow(self.render_pose(nearest + PAN_STEP * (1 if pan > nearest else -1), tilt), photo)
        grid = np.indices(photo.shape[:2], np.float32)[::-1].transpose(1, 2, 0)
        x, y = cv2.split(grid + flow * np.float32(abs(pan - nearest) / PAN_STEP))
        return np.asarray(cv2.remap(photo, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE), np.uint8)


def list_series(shared: Path, group: str) -> list[Series]:
    """Return both series of each person in `group`, a key of PEOPLE."""
    root = shared / "faces" / "pointing"
    return [Series(root / f"p{person:02d}", number) for person in PEOPLE[group] for number in (1, 2)]


def _compute_flow(source: Pixels, target: Pixels) -> Floats:
    first, second = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in (source, target))
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    return np.asarray(estimator.calc(first, second, np.zeros((*first.shape, 2), np.float32)), np.float32)
