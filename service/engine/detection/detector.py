"""The face detector: one cheap pass, then costlier ones only if it is inconclusive."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from service.engine.alignment import invert_warp, transform_points, warp_image
from service.engine.decoding.source import SourceImage
from service.engine.detection.pose import is_same_face
from service.engine.detection.proposals import MAX_FACES, MIN_LOG_ODDS, ProposalNetwork
from service.engine.detection.refiner import Refiner
from service.engine.detection.subject import FaceDetection, compute_prominence
from service.engine.network import SHIPPED_DIRECTORY
from service.engine.results import Floats

CERTAIN_LOG_ODDS, LIKELY_LOG_ODDS, POSSIBLE_LOG_ODDS = 8.0, 5.0, 3.0
"""From the refiner. Only a certain face skips further passes, since an upside-down one can reach likely."""
MIN_RELIABLE_SIZE = 19
"""A pass whose subject is smaller than this, in the pass's own pixels, may have missed faces of similar size."""
MIN_RELATIVE_PROMINENCE = 0.6
"""Once there is a bystander, only a proposal this prominent, relative to the subject, can change the result."""


@dataclass(frozen=True)
class DetectionPass:
    side: int
    """The image is scaled to the area of a square with this side, which bounds the pass's cost."""
    max_proposals: int = MAX_FACES
    """Proposals to refine, for each rotation."""
    proposal_log_odds: float = MIN_LOG_ODDS
    refiner_log_odds: float = LIKELY_LOG_ODDS
    max_zoom: float = math.inf
    rotated: bool = False
    """Whether the pass tries 90, 180 and 270 degrees instead of upright."""

    def compute_zoom(self, image: SourceImage) -> float:
        width, height = image.width, image.height
        return min(self.side / math.sqrt(width * height), 3 * self.side / max(width, height), self.max_zoom)


FIRST_PASS = DetectionPass(96)
"""Most photos need no other."""
FURTHER_PASSES = (
    DetectionPass(240, max_proposals=4, max_zoom=1),  # Across a room
    DetectionPass(144, max_proposals=2, rotated=True),
    DetectionPass(720, max_proposals=4, max_zoom=0.5),  # A doorbell's 1080p, down to faces too small to score
)
FALLBACK_PASS = DetectionPass(96, max_proposals=2, proposal_log_odds=-6, refiner_log_odds=POSSIBLE_LOG_ODDS)
"""For profiles and masked faces, on which the refiner is more reliable than the proposal network."""
GROUP_PASSES = tuple(
    replace(detection_pass, max_proposals=2 * MAX_FACES)
    for detection_pass in (FIRST_PASS, *FURTHER_PASSES)
    if not detection_pass.rotated
)
"""For every face of a photo. Some proposals are duplicates or not faces, so more are refined than are returned."""
MIN_ZOOM_GAIN = 1.25
"""An upright pass is skipped unless its zoom is this many times the previous one's."""


class FaceDetector:
    """Two stages: a proposal network, then a refiner. Landmarks are 5x2, in pixels of the full-size image."""

    def __init__(self) -> None:
        self._proposal_network = ProposalNetwork(SHIPPED_DIRECTORY / "detector.onnx")
        self._refiner = Refiner(SHIPPED_DIRECTORY / "refiner.onnx")

    def propose(self, image: SourceImage) -> list[Floats]:
        """Return the first pass's approximate landmarks of possible faces in `image`."""
        return self._propose_rotated(image, FIRST_PASS, 0)

    def detect(self, image: SourceImage, proposals: list[Floats]) -> list[FaceDetection]:
        """Return the possible subjects of `image` and at least one bystander, if any, most prominent first.

        Further passes run only if the first pass's `proposals` are inconclusive.
        """
        faces, zoom = self._confirm_proposals(image, FIRST_PASS, proposals), FIRST_PASS.compute_zoom(image)
        for detection_pass in FURTHER_PASSES:
            log_odds = faces[0].log_odds if faces else -math.inf
            if log_odds >= CERTAIN_LOG_ODDS and (detection_pass.rotated or faces[0].size * zoom >= MIN_RELIABLE_SIZE):
                continue
            if not detection_pass.rotated:
                if detection_pass.compute_zoom(image) < MIN_ZOOM_GAIN * zoom:
                    continue
                zoom = detection_pass.compute_zoom(image)
            new_faces = self._run_pass(image, detection_pass)
            if new_faces and new_faces[0].log_odds >= min(log_odds, CERTAIN_LOG_ODDS):
                faces = new_faces
        return faces or self._run_pass(image, FALLBACK_PASS)

    def detect_all(self, image: SourceImage) -> list[FaceDetection]:
        """Return up to `MAX_FACES` faces of `image`, most prominent first."""
        faces, zoom = list[FaceDetection](), 0.0
        for detection_pass in GROUP_PASSES:
            if detection_pass.compute_zoom(image) < MIN_ZOOM_GAIN * zoom:
                continue
            zoom = detection_pass.compute_zoom(image)
            for points in self._propose_rotated(image, detection_pass, 0):
                if not any(face.log_odds >= CERTAIN_LOG_ODDS and is_same_face(points, face.points) for face in faces):
                    faces = _merge_face(faces, self.refine_landmarks(image, points), detection_pass, image)
        if all(face.log_odds < CERTAIN_LOG_ODDS for face in faces):  # The photo may be rotated, or the face covered.
            return self.detect(image, [face.points for face in faces])[:MAX_FACES]
        return faces[:MAX_FACES]

    def track(self, image: SourceImage, points: Floats) -> list[FaceDetection]:
        """Return the face that is still at the previous frame's `points`, or else detect faces in all of `image`."""
        face = self.refine_landmarks(image, points)
        return [face] if face.log_odds >= CERTAIN_LOG_ODDS else self.detect(image, self.propose(image))

    def refine_landmarks(self, image: SourceImage, points: Floats) -> FaceDetection:
        """Return the refiner's detection at the approximate `points` of `image`."""
        refined = self._refiner.refine_landmarks(image.grey, image.to_decoded(points))
        covered = self._refiner.confirm_covering(image.grey, refined)
        return FaceDetection(image.to_full_size(refined.points), refined.log_odds, covered, refined.yaw)

    def _propose_rotated(self, image: SourceImage, detection_pass: DetectionPass, quarter_turns: int) -> list[Floats]:
        image.ensure_resolution(zoom := detection_pass.compute_zoom(image))
        rotation = zoom * image.scale * 1j**quarter_turns
        centre = complex(*image.grey.shape[::-1]) / 2
        extent = 2 * centre * rotation
        width, height = (max(round(abs(side)), 8) for side in (extent.real, extent.imag))
        shift = complex(width - 1, height - 1) / 2 - rotation * (centre - 0.5 - 0.5j)
        warp = np.array([[rotation.real, -rotation.imag, shift.real], [rotation.imag, rotation.real, shift.imag]])
        view = warp_image(image.grey, warp, (width, height))
        proposals = self._proposal_network.detect(
            view, detection_pass.proposal_log_odds, max(detection_pass.max_proposals, MAX_FACES)
        )
        return list(image.to_full_size(transform_points(proposals[: detection_pass.max_proposals], invert_warp(warp))))

    def _run_pass(self, image: SourceImage, detection_pass: DetectionPass) -> list[FaceDetection]:
        rotations = (1, 2, 3) if detection_pass.rotated else (0,)
        proposals = [points for turns in rotations for points in self._propose_rotated(image, detection_pass, turns)]
        return self._confirm_proposals(image, detection_pass, proposals)

    def _confirm_proposals(
        self, image: SourceImage, detection_pass: DetectionPass, proposals: list[Floats]
    ) -> list[FaceDetection]:
        """Return the faces among `proposals` after non-maximum suppression, most prominent first."""
        prominence = partial(compute_prominence, image=image)
        faces: list[FaceDetection] = []
        for points in sorted(proposals, key=prominence, reverse=True):
            if len(faces) > 1 and prominence(points) < MIN_RELATIVE_PROMINENCE * prominence(faces[0].points):
                break
            faces = _merge_face(faces, self.refine_landmarks(image, points), detection_pass, image)
        return faces


def _merge_face(
    faces: list[FaceDetection], face: FaceDetection, detection_pass: DetectionPass, image: SourceImage
) -> list[FaceDetection]:
    """Return `faces` with `face` replacing those that it overlaps, if it is confirmed and more likely than they are."""
    others = [other for other in faces if not is_same_face(face.points, other.points)]
    overlapping_log_odds = (other.log_odds for other in faces if other not in others)
    if face.log_odds >= max([detection_pass.refiner_log_odds, *overlapping_log_odds]):
        return sorted([*others, face], key=lambda face: -compute_prominence(face.points, image))
    return faces
