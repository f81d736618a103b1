"""Choose a photo's subject among its faces."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from service.engine.decoding.source import SourceImage
from service.engine.detection.pose import estimate_pose
from service.engine.errors import ImageErrorCode, UnusableImageError
from service.engine.results import Floats

AMBIGUOUS_PROMINENCE = 0.8
"""A second face at least this prominent, relative to the first, makes the subject ambiguous."""
HEAD_SIZE = 1.7
"""A head's width and height, with hair and ears, in face sizes."""


@dataclass(frozen=True, eq=False)
class FaceDetection:
    """The refiner's output for one face."""

    points: Floats
    """5x2 landmarks, in pixels of the photo at full size."""
    log_odds: float
    covered: bool
    yaw: float

    @cached_property
    def size(self) -> float:
        return abs(estimate_pose(self.points)[1])


def choose_subject(faces: Sequence[FaceDetection], image: SourceImage) -> FaceDetection:
    """Return the first of `faces`, sorted by prominence in `image`. Raises `UnusableImageError` if it is ambiguous."""
    if len(faces) > 1 and compute_prominence(faces[1].points, image) >= AMBIGUOUS_PROMINENCE * compute_prominence(
        faces[0].points, image
    ):
        raise UnusableImageError(ImageErrorCode.MULTIPLE_FACES, "There is more than one face. Take the photo alone.")
    return faces[0]


def compute_prominence(points: Floats, image: SourceImage) -> float:
    """Return the size of the face at `points`, reduced for the part outside `image` and toward its corners."""
    (centre, pose), width, height = estimate_pose(points), image.width, image.height
    radius = HEAD_SIZE * abs(pose) / 2
    visible_width = min(centre.real + radius, width) - max(centre.real - radius, 0)
    visible_height = min(centre.imag + radius, height) - max(centre.imag - radius, 0)
    off_centre = abs(centre - complex(width, height) / 2) / max(width, height)
    return float(abs(pose) * max(visible_width, 0) * max(visible_height, 0) / (2 * radius) ** 2 * (1 - off_centre / 2))
