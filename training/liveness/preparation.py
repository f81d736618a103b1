"""Write the corpora: LFW portraits with silhouettes, and FairFace's tight faces set into those portraits."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from service.engine.alignment import estimate_similarity
from service.engine.detection.pose import estimate_pose, estimate_yaw
from service.engine.results import Floats, Pixels
from training.data import Part, Sample, list_faceless_paths, list_samples, read_image
from training.landmarks import load_landmarks
from training.liveness.corpus import PORTRAIT_SIZE, Corpus, Portrait, encode_jpeg, save_corpus

PORTRAIT_COUNTS: dict[Part, tuple[int, int]] = {
    "training": (2000, 340),
    "calibration": (250, 40),
    "development": (250, 120),
}
"""For each part: the most LFW portraits, and the most FairFace faces of each race."""
SILHOUETTE_SIZE = 64
MAX_BORDER = 24
"""Pixels of LFW's black padding. A wider border cannot be filled by reflection without repeating the head."""
MAX_FAIRFACE_YAW = 50
JPEG_QUALITY = 86


class _Body(NamedTuple):
    photo: Pixels
    silhouette: Pixels
    points: Floats


def write_corpus(part: Part) -> None:
    """Write the corpus of one `part` of the data sets."""
    body_count, race_count = PORTRAIT_COUNTS[part]
    samples, landmarks = list_samples(), load_landmarks()[:, 0]
    groups: dict[str, list[tuple[Sample, Floats]]] = defaultdict(list)
    rng = np.random.default_rng(0)
    cv2.setRNGSeed(0)
    for index in rng.permutation(len(samples)):
        sample, points = samples[index], landmarks[index]
        if sample.part == part and sample.source != "yale" and not np.isnan(points).any():
            groups[sample.group.rpartition(" ")[0]].append((sample, points))
    bodies = list(islice(_generate_bodies(groups.pop("")), body_count))
    portraits, body_yaws = [_encode_portrait(body, "") for body in bodies], [estimate_yaw(x.points) for x in bodies]
    for race, faces in sorted(groups.items()):
        usable = ((sample, points) for sample, points in faces if abs(estimate_yaw(points)) < MAX_FAIRFACE_YAW)
        for sample, points in islice(usable, race_count):
            nearest = np.argmin(np.abs(np.subtract(body_yaws, estimate_yaw(points))) + 6 * rng.random(len(bodies)))
            portraits.append(_encode_portrait(_replace_face(bodies[nearest], read_image(sample.path), points), race))
    backgrounds = [_resize_square(read_image(path), PORTRAIT_SIZE) for path in list_faceless_paths()]
    save_corpus(part, Corpus(portraits, [encode_jpeg(image, 75) for image in backgrounds]))


def _generate_bodies(faces: list[tuple[Sample, Floats]]) -> Iterator[_Body]:
    for sample, points in faces:
        image = read_image(sample.path)
        is_lit = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) > 12
        lines = [is_lit.mean(axis) > 0.1 for axis in (1, 0)]
        borders = [int(np.argmax(line[::direction])) for line in lines for direction in (1, -1)]
        if max(borders) <= MAX_BORDER:
            # The margin removes JPEG ringing beside the padding.
            top, bottom, left, right = (border + 3 * (border > 0) for border in borders)
            inner = image[top : len(image) - bottom, left : len(image) - right]
            photo = _resize_square(np.pad(inner, ((top, bottom), (left, right), (0, 0)), "reflect"), PORTRAIT_SIZE)
            scaled = np.asarray(points * PORTRAIT_SIZE / len(image), np.float32)
            yield _Body(photo, _segment_person(photo, scaled), scaled)


def _resize_square(image: Pixels, size: int) -> Pixels:
    return np.asarray(cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA), np.uint8)


def _compute_face_coordinates(points: Floats, size: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return x and y of each pixel of a portrait `size` pixels a side, in face sizes from the centre of `points`."""
    centre, pose = estimate_pose(points)
    steps = (np.arange(size) + 0.5) * PORTRAIT_SIZE / size
    positions = (steps + 1j * steps[:, None] - centre) / pose
    return positions.real, positions.imag


def _segment_person(photo: Pixels, points: Floats) -> Pixels:
    """Return the person's silhouette by GrabCut, starting from the outline of an average head and shoulders."""
    x, y = _compute_face_coordinates(points, SILHOUETTE_SIZE)
    head = np.hypot(x / 0.62, (y + 0.28) / 0.88)
    shoulders = y - 0.45 - 0.3 * np.abs(x)
    labels = np.select(
        [
            (head < 0.8) | (np.abs(x) < 0.3) & (y > 0) | (shoulders > 0.55),
            (head < 1) | (shoulders > 0.1),
            (head < 1.4) | (shoulders > -0.3),
        ],
        [cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD],
        cv2.GC_BGD,
    ).astype(np.uint8)
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(_resize_square(photo, SILHOUETTE_SIZE), labels, (0, 0, 1, 1), *models, 1, cv2.GC_INIT_WITH_MASK)
    return np.asarray(cv2.medianBlur(255 * (labels & 1), 3), np.uint8)


def _replace_face(body: _Body, image: Pixels, points: Floats) -> _Body:
    """Return `body` with the face at `points` of `image`, and with its other skin tinted to match."""
    warp, size = estimate_similarity(points, body.points), (PORTRAIT_SIZE, PORTRAIT_SIZE)
    face = cv2.warpAffine(image, warp, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT).astype(np.float32)
    x, y = _compute_face_coordinates(body.points, PORTRAIT_SIZE)
    photo, radius = body.photo.astype(np.float32) + 4, np.hypot(x / 0.46, (y + 0.1) / 0.66)
    old_skin, new_skin = (np.median(pixels[radius < 0.75], axis=0) for pixels in (photo, face + 4))
    chroma_distance = np.abs(photo / photo.sum(2, keepdims=True) - old_skin / old_skin.sum()).sum(2)
    is_person = cv2.resize(body.silhouette, size) / 255
    tint = cv2.blur(np.maximum((1.8 - chroma_distance / 0.1).clip(0, 1), y < 0.35) * is_person, (3, 3))
    photo *= 1 + tint[..., None].astype(np.float32) * ((new_skin / old_skin).clip(max=1.5) - 1)
    opacity = ((1.05 - radius) / 0.25).clip(0, 1)[..., None].astype(np.float32)
    return body._replace(photo=((photo - 4) * (1 - opacity) + face * opacity).clip(0, 255).astype(np.uint8))


def _encode_portrait(body: _Body, race: str) -> Portrait:
    centre, pose = estimate_pose(body.points)
    return Portrait(
        encode_jpeg(body.photo, JPEG_QUALITY), cv2.imencode(".png", body.silhouette)[1], centre, abs(pose), race
    )
