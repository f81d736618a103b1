"""A replacement for the face detector, for devices that send aligned faces."""

import numpy as np

from service.engine.alignment import CROP_POINTS, estimate_similarity, invert_warp, transform_points
from service.engine.decoding.source import SourceImage
from service.engine.detection.refiner import Refiner
from service.engine.detection.subject import FaceDetection
from service.engine.network import SHIPPED_DIRECTORY
from service.engine.results import Floats


class FixedEyes:
    """The methods of `FaceDetector`, for a face that is always at `eyes`. The refiner only checks for occlusion."""

    def __init__(self, eyes: tuple[float, float, float, float]) -> None:
        self._eyes = np.array(eyes, np.float32).reshape(2, 2)
        self._refiner = Refiner(SHIPPED_DIRECTORY / "refiner.onnx")

    def propose(self, image: SourceImage) -> list[Floats]:
        warp = estimate_similarity(self._eyes * (image.width, image.height), CROP_POINTS)
        return [transform_points(CROP_POINTS, invert_warp(warp))]

    def detect(self, image: SourceImage, proposals: list[Floats]) -> list[FaceDetection]:
        [points] = proposals
        refinement = self._refiner.refine(image.grey, image.to_decoded(points))
        covered = self._refiner.confirm_covering(image.grey, refinement)
        return [FaceDetection(points, np.inf, covered, yaw=0)]

    def detect_all(self, image: SourceImage) -> list[FaceDetection]:
        return self.detect(image, self.propose(image))

    def track(self, image: SourceImage, points: Floats) -> list[FaceDetection]:
        return self.detect_all(image)

    def refine_landmarks(self, image: SourceImage, points: Floats) -> FaceDetection:
        return self.track(image, points)[0]
