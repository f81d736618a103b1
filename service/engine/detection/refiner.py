"""The refiner network: whether a proposal is a face, with its five landmarks, occlusion and yaw."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from service.engine.alignment import (
    CROP_POINTS,
    align_face,
    estimate_similarity,
    invert_warp,
    transform_points,
    warp_image,
)
from service.engine.detection.pose import estimate_pose
from service.engine.network import Network, compute_local_contrast, compute_local_mean, to_log_levels
from service.engine.results import Floats, Pixels

SIZE = 64
VIEW_POINTS: Floats = (CROP_POINTS - np.array((16, 28), np.float32)) * (SIZE / 128)
"""Where the landmarks are expected in the refiner's view, which spans 128 pixels of a crop."""
UNIT_SHIFT, UNIT_YAW = 5, 15
"""Output units: pixels of the view for the landmarks' ten offsets, and degrees for the yaw."""
CONVERGENCE_TOLERANCE = 0.06
"""A change of position, size or roll by more than this fraction of the face's size needs another iteration."""
REJECT_LOG_ODDS = -4


def build_refiner_input(view: Pixels) -> Floats:
    """Return the 2x64x64 input for a grey `view`: local contrast, and shading, which keeps relief and albedo."""
    levels = to_log_levels(view)
    return np.stack([compute_local_contrast(levels, 7), 1.5 * (levels - compute_local_mean(levels, 25))])


class Refinement(NamedTuple):
    log_odds: float
    """That it is an upright face."""
    points: Floats
    """5x2 landmarks."""
    covered: float
    """The log odds that a mask or sunglasses hide part of it."""
    yaw: float
    """Degrees toward the image's left. Rotating or bending a print does not change it."""


class Refiner:
    def __init__(self, path: Path) -> None:
        self._network = Network(path)

    def refine(self, image: Pixels, points: Floats) -> Refinement:
        """Run the network once at the approximate 5x2 `points` of a grey `image`."""
        warp = estimate_similarity(points, VIEW_POINTS)
        output = self._network(build_refiner_input(warp_image(image, warp, (SIZE, SIZE))))
        points = transform_points(VIEW_POINTS + UNIT_SHIFT * output[1:11].reshape(5, 2), invert_warp(warp))
        return Refinement(float(output[0]), points, float(output[11]), UNIT_YAW * float(output[12]))

    def confirm_covering(self, image: Pixels, refinement: Refinement) -> bool:
        """Return True if `refinement` reports a mask or sunglasses that a median filter of `image` does not remove.

        Thin lines over a face, such as an ID card's, can trigger the network too, but vanish under the filter.
        """
        if refinement.covered <= 0:
            return False
        filtered = np.asarray(cv2.medianBlur(align_face(image, refinement.points), 5), np.uint8)
        return self.refine(filtered, CROP_POINTS).covered > 0

    def refine_landmarks(self, image: Pixels, points: Floats) -> Refinement:
        """Repeat `refine` on `image` from `points` until the landmarks converge, at most three times."""
        for _ in range(3):
            previous_pose = estimate_pose(points)
            refinement = self.refine(image, points)
            points = refinement.points
            centre, pose = estimate_pose(points)
            change = max(abs(centre - previous_pose[0]), abs(pose - previous_pose[1])) / abs(pose)
            if change < CONVERGENCE_TOLERANCE or refinement.log_odds < REJECT_LOG_ODDS:
                break
        return refinement
