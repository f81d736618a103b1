"""The proposal network: candidate faces in a small image, with their size and roll."""

from pathlib import Path

import cv2
import numpy as np

from service.engine.alignment import to_grey
from service.engine.detection.pose import build_landmarks, is_same_face
from service.engine.network import Network, compute_local_contrast, to_log_levels
from service.engine.results import Floats, Pixels

STRIDE = 8
"""Pixels per output cell. A cell holds a face's log odds, centre offset in face sizes, log size and roll."""
UNIT_SIZE = 40
"""The face size, in pixels, whose log size is 0."""
MIN_LOG_ODDS = -1.5
MAX_FACES = 8


def build_proposal_input(image: Pixels) -> Floats:
    """Return the 1xHxW input for a grey `image`, padded on the right and bottom to multiples of 16."""
    contrast = compute_local_contrast(to_log_levels(image), 7)
    padded = cv2.copyMakeBorder(contrast, 0, -image.shape[0] % 16, 0, -image.shape[1] % 16, cv2.BORDER_CONSTANT)
    return np.asarray(padded, np.float32)[None]


class ProposalNetwork:
    def __init__(self, path: Path) -> None:
        self._network = Network(path, any_size=True)

    def detect(self, image: Pixels, min_log_odds: float = MIN_LOG_ODDS, max_peaks: int = MAX_FACES) -> Floats:
        """Return Nx5x2 approximate landmarks of faces 12 to 150 pixels wide in `image`, most likely first."""
        cells = self._network(build_proposal_input(to_grey(image)))
        log_odds = cells[0]
        peaks = np.argwhere((log_odds > min_log_odds) & (log_odds == cv2.dilate(log_odds, np.ones((3, 3), np.uint8))))
        faces: list[Floats] = []
        for row, column in sorted(peaks.tolist(), key=lambda peak: -log_odds[*peak])[:max_peaks]:
            _, offset_x, offset_y, log_size, roll = cells[:, row, column].tolist()
            size = UNIT_SIZE * np.exp(log_size)
            points = build_landmarks(STRIDE * complex(column, row) + size * complex(offset_x, offset_y), size, roll)
            if not any(is_same_face(points, face) for face in faces):
                faces.append(points)
        return np.array(faces, np.float32).reshape(-1, 5, 2)
