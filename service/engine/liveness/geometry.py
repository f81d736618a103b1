"""Whether the verified frames of a session show a three-dimensional head that rotates continuously to both sides."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import median

from service.engine.liveness.samples import FaceSample, correlate_mirrored

MIN_YAW = 17
"""Degrees that count as a turn: above what prints and shifts of the resting yaw reach, below what a half turn reads."""
MIN_OFFSET = 6
"""Degrees from the reference pose that are more than noise."""
INTERMEDIATE_RANGE = 0.2, 0.78
"""A yaw is intermediate if it is within these fractions of a larger one on its side."""
MIN_WIDTH = 0.85
"""A turned face's width, corrected for yaw, over the reference face's. Prints narrow more than heads."""
MAX_PARALLAX = 1.2
"""The yaw from the landmarks over the yaw from the refiner. Folded prints exceed it."""
MIRROR_CORRELATION = 0.94
"""Opposite sides that correlate this well are one image, mirrored. It is above what symmetric faces reach."""


@dataclass(slots=True)
class HeadGeometry:
    """The reference pose, and the poses seen since. An offset is in degrees from it, positive to the person's right."""

    yaw: float
    landmark_yaw: float
    width: float
    poses: dict[int, tuple[float, float]] = field(default_factory=dict)
    """The relative width and the parallax at each whole offset."""

    def add_sample(self, sample: FaceSample) -> None:
        if abs(offset := sample.face.yaw - self.yaw) >= MIN_OFFSET:
            parallax = (sample.landmark_yaw - self.landmark_yaw) / offset
            self.poses[round(offset)] = round(sample.width / self.width, 3), round(parallax, 3)

    def has_both_sides(self) -> bool:
        return bool(self.poses) and min(self.poses) < 0 < max(self.poses)

    def has_range(self) -> bool:
        """Return True if the offsets reach both sides and span two turns."""
        return self.has_both_sides() and max(self.poses) - min(self.poses) >= 2 * MIN_YAW

    def is_continuous(self, side: int) -> bool:
        """Return True if an intermediate angle was seen on `side` (-1 or 1). A photo for each pose has none."""
        offsets, (low, high) = [side * offset for offset in self.poses if side * offset > 0], INTERMEDIATE_RANGE
        peak = max(offsets, default=0)
        return any(low * peak <= offset <= min(high * peak, peak - MIN_OFFSET) for offset in offsets)

    def has_depth(self) -> bool:
        """Return True if the landmarks moved as a head's do. A print misleads the refiner only when nearly edge-on."""
        for side in (-1, 1):
            if turned := [pose for offset, pose in self.poses.items() if side * offset >= MIN_YAW]:
                width, parallax = map(median, zip(*turned, strict=True))
                if width < MIN_WIDTH or parallax > MAX_PARALLAX:
                    return False
        return True


def has_mirrored_sides(textures: Mapping[int, bytes]) -> bool:
    """Return True if a left-turned face in `textures`, keyed by yaw bin, is a right-turned one mirrored."""
    return any(
        correlate_mirrored(textures[left], textures[right]) >= MIRROR_CORRELATION
        for left in textures
        for right in textures
        if left < 0 < right and right - left > 2 and abs(left + right) <= 1
    )
