"""From image files to aligned faces: decoding, detection, alignment, quality and, if asked, passive liveness.

A batch passes through one stage before it enters the next, which keeps that stage's weights in the CPU cache.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import cv2

from service.engine.alignment import align_face
from service.engine.config import EngineConfig
from service.engine.decoding.source import SourceImage
from service.engine.detection.detector import FaceDetector
from service.engine.detection.fixed_eyes import FixedEyes
from service.engine.detection.pose import compute_box
from service.engine.detection.subject import FaceDetection, choose_subject
from service.engine.distortions import DistortionClassifier
from service.engine.errors import UnusableImageError
from service.engine.liveness.passive import LivenessNetwork
from service.engine.quality import check_quality, explain_missing_face, get_quality_advice, measure_quality
from service.engine.results import Face, FaceResult, Pixels

PROBE_FACE_SIZE, ENROLLMENT_FACE_SIZE = 64, 100
"""Decoded pixels. A smaller face is decoded again. A probe needs less detail, so most webcam frames decode once."""
IMAGE_TO_FACE_RATIO = 3.75
"""The first decode assumes a face that fits this many times in the image's shorter side, as at arm's length."""
MAX_BATCH_PIXELS = 4_000_000
"""A batch ends with the image that reaches this total. Images count at full size, since any may be decoded again."""

type Box = tuple[float, float, float, float]


class FacePipeline:
    """The stages that all engines share, which need no profile. Its methods raise `DecoderProcessError`.

    With `score_liveness`, they also set each face's `liveness_score`.
    """

    def __init__(self, config: EngineConfig, *, needs_colour: bool = True) -> None:
        cv2.setNumThreads(1)  # Each worker process has one core.
        self._detector = FixedEyes(config.eyes) if config.eyes else FaceDetector()
        self._needs_colour = needs_colour
        self.distortion_classifier = DistortionClassifier()
        self._liveness_network = LivenessNetwork()

    def detect_faces(
        self, photos: Sequence[bytes], *, enrolling: bool = False, score_liveness: bool = False
    ) -> list[FaceResult]:
        """Return the subject of each of `photos`, or its error. `enrolling` applies the limits for stored crops."""
        results: list[FaceResult] = []
        while len(results) < len(photos):
            results += self._run_stages(photos[len(results) :], enrolling=enrolling, score_liveness=score_liveness)
        return results

    def detect_face(self, photo: bytes, *, enrolling: bool = False, score_liveness: bool = False) -> Face:
        """Return the subject of one `photo`, as `detect_faces` does. Raises `UnusableImageError`."""
        [result] = self.detect_faces([photo], enrolling=enrolling, score_liveness=score_liveness)
        if isinstance(result, UnusableImageError):
            raise UnusableImageError(result.code, result.detail)  # Raising `result` would make a reference cycle.
        return result

    def detect_all_faces(self, photo: bytes, *, score_liveness: bool = False) -> list[tuple[Box, FaceResult]]:
        """Return the box and the result of up to eight faces of `photo`, most prominent first.

        Raises `UnusableImageError` if none is usable.
        """
        min_side = round(IMAGE_TO_FACE_RATIO * PROBE_FACE_SIZE)
        image = SourceImage(photo, colour=score_liveness or self._needs_colour, min_side=min_side)
        if not (detections := self._detector.detect_all(image)):
            raise explain_missing_face(image.grey)
        if image.ensure_resolution(PROBE_FACE_SIZE / max(min(face.size for face in detections), 1)):
            detections = [self._detector.refine_landmarks(image, face.points) for face in detections]
        faces = _map_stage(
            lambda face: _assess_face(_align_subject(image, face), face, [face], enrolling=False), detections
        )
        if isinstance(first := faces[0], UnusableImageError) and not any(isinstance(face, Face) for face in faces):
            raise UnusableImageError(first.code, first.detail)
        faces = _map_stage(partial(self._score_liveness, image), faces) if score_liveness else faces
        return [(compute_box(detection.points), face) for detection, face in zip(detections, faces, strict=True)]

    def track_faces(
        self, frames: Sequence[bytes], previous: Face | None = None, *, score_liveness: bool = False
    ) -> list[FaceResult]:
        """Return a result for each of a video's `frames`, searching first at the last face, initially `previous`."""
        results = []
        for frame in frames:
            [result] = self._run_stages([frame], enrolling=False, score_liveness=score_liveness, previous=previous)
            previous = result if isinstance(result, Face) else previous
            results.append(result)
        return results

    def _run_stages(
        self, photos: Sequence[bytes], *, enrolling: bool, score_liveness: bool, previous: Face | None = None
    ) -> list[FaceResult]:
        """Return the results for the leading `photos` that fit in one batch."""
        face_size = ENROLLMENT_FACE_SIZE if enrolling else PROBE_FACE_SIZE
        images = _decode_batch(photos, face_size, colour=enrolling or score_liveness or self._needs_colour)
        if previous:
            detections = _map_stage(partial(self._detector.track, points=previous.landmarks), images)
        else:
            proposals = _map_stage(self._detector.propose, images)
            detections = _map_stage(self._detector.detect, images, proposals)
        subjects = _map_stage(partial(self._select_subject, face_size=face_size), images, detections)
        crops = _map_stage(_align_subject, images, subjects)
        faces = _map_stage(partial(_assess_face, enrolling=enrolling), crops, subjects, detections)
        faces = _map_stage(self._check_distortions, faces) if enrolling else faces
        return _map_stage(self._score_liveness, images, faces) if score_liveness else faces

    def _check_distortions(self, face: Face) -> Face:
        if error := self.distortion_classifier.find_distortion(face.crop):
            raise UnusableImageError(error.code, error.detail)  # Raising `error` would make a reference cycle.
        return face

    def _score_liveness(self, image: SourceImage, face: Face) -> Face:
        score = self._liveness_network.score_face(image.pixels, image.to_decoded(face.landmarks))
        return replace(face, liveness_score=score)

    def _select_subject(self, image: SourceImage, detections: list[FaceDetection], face_size: int) -> FaceDetection:
        if not detections:
            raise explain_missing_face(image.grey)
        subject = choose_subject(detections, image)
        if image.ensure_resolution(face_size / max(subject.size, 1)):
            return self._detector.refine_landmarks(image, subject.points)
        return subject


def _decode_batch(photos: Sequence[bytes], face_size: int, *, colour: bool) -> list[SourceImage | UnusableImageError]:
    decode = partial(SourceImage, colour=colour, min_side=round(IMAGE_TO_FACE_RATIO * face_size))
    images, pixel_count = [], 0.0
    for photo in photos:
        [image] = _map_stage(decode, [photo])
        images.append(image)
        if (
            isinstance(image, SourceImage)
            and (pixel_count := pixel_count + image.width * image.height) >= MAX_BATCH_PIXELS
        ):
            break
    return images


def _align_subject(image: SourceImage, subject: FaceDetection) -> Pixels:
    return align_face(image.pixels, image.to_decoded(subject.points))


def _assess_face(crop: Pixels, subject: FaceDetection, detections: list[FaceDetection], *, enrolling: bool) -> Face:
    quality = measure_quality(crop)
    check_quality(subject, crop, quality, enrolling=enrolling)
    advice = get_quality_advice(subject, quality, alone=len(detections) == 1)
    return Face(crop, compute_box(subject.points), subject.points, subject.yaw, quality, advice)


def _map_stage[Result](stage: Callable[..., Result], *inputs: Sequence[Any]) -> list[Result | UnusableImageError]:
    """Call `stage` with each photo's entries of `inputs`. A photo that has failed keeps its error."""
    results: list[Result | UnusableImageError] = []
    for arguments in zip(*inputs, strict=True):
        earlier_error = next((argument for argument in arguments if isinstance(argument, UnusableImageError)), None)
        try:
            results.append(earlier_error or stage(*arguments))
        except UnusableImageError as error:
            results.append(error.with_traceback(None))  # The traceback would keep the decoded image alive.
    return results
