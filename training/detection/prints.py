"""Images of faces that are not heads: bent prints and cartoons."""

import cv2
import numpy as np

from service.engine.alignment import CROP_POINTS, CROP_SIZE
from service.engine.results import Floats, Pixels


def simulate_bent_print(image: Pixels, points: Floats, rng: np.random.Generator) -> tuple[Pixels, Floats]:
    """A face's picture as a print that is bent or folded along the nose and turned, and its landmarks there."""
    height, width = image.shape[:2]
    size = 1.3 * float(np.linalg.norm(points[:2].mean(axis=0) - points[3:].mean(axis=0)))
    crease, level = points[2] + (rng.normal(0, 0.06 * size), 0)
    fold = rng.uniform(-0.3, 0.9)
    yaw = rng.choice((-1, 1)) * rng.random() ** 0.6 * min(0.9, 1.55 - abs(fold))
    softness = np.exp(rng.uniform(-4, 0.5))
    along = np.arange(width, dtype=np.float64)
    sheet = np.cumsum(np.exp(1j * (yaw + fold * np.tanh((along - crease) / (softness * size)))))  # across + i depth
    sheet -= np.interp(crease, along, sheet)
    zoom = 1 / np.maximum(1 + sheet.imag / (rng.uniform(4, 12) * size), 0.5)
    seen, tall = np.maximum.accumulate(crease + sheet.real * zoom), zoom * rng.uniform(0.87, 1.03)
    columns = np.interp(along, seen, along)
    rows = level + (np.arange(height)[:, None] - level) / np.interp(columns, along, tall)
    # A second fold, across the face at the nose tip, slides the rows sideways as the print turns.
    slide, roundness = rng.uniform(-0.5, 0.5) * (rng.random() < 0.35), softness * size
    slid = slide * (np.hypot(rows - level, roundness) - roundness)
    source = np.dstack([columns - slid, rows]).astype(np.float32)
    view = cv2.remap(image, source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    x, y = points.T
    x = x + slide * (np.hypot(y - level, roundness) - roundness)
    moved = np.column_stack([np.interp(x, along, seen), level + (y - level) * np.interp(x, along, tall)])
    return np.asarray(view, np.uint8), moved.astype(np.float32)


def draw_cartoon(rng: np.random.Generator) -> Pixels:
    """A grey crop of a face in flat colours and lines, from a smiley to a comic's."""
    canvas = np.full((2 * CROP_SIZE,) * 2, rng.choice((255, int(rng.integers(256)))), np.uint8)
    skin, ink, pen = int(rng.integers(70, 256)), int(rng.integers(0, 60)), int(rng.integers(1, 8))

    def draw_ellipse(
        centre: Floats, across: float, down: float, fill: int | None, arc: tuple[int, int] = (0, 360)
    ) -> None:
        shape = (2 * centre).astype(int).tolist(), (int(2 * across), int(2 * down)), 0, *arc
        if fill is not None:
            cv2.ellipse(canvas, *shape, (fill,), -1, cv2.LINE_AA)
        if fill is None or outlined:
            cv2.ellipse(canvas, *shape, (ink,), pen, cv2.LINE_AA)

    outlined, middle = rng.random() < 0.7, np.array((80, rng.uniform(78, 92)), np.float32)
    width, height = rng.uniform(48, 72), rng.uniform(60, 82)
    draw_ellipse(middle, width, height, skin)
    if rng.random() < 0.7:
        draw_ellipse(
            middle - (0, 0.45 * height),
            width * rng.uniform(0.9, 1.1),
            0.62 * height,
            int(rng.integers(140)),
            (180, 360),
        )
    eye, pupil = rng.uniform((6, 4), (14, 11)), rng.uniform(2, 6)
    has_whites, brow, arch = rng.random() < 0.7, rng.choice((0, rng.uniform(10, 19)), p=(0.25, 0.75)), rng.uniform(0, 5)
    for centre in CROP_POINTS[:2]:
        if has_whites:
            draw_ellipse(centre, eye[0], eye[1], 255)
        draw_ellipse(centre, pupil, pupil, ink)
        if brow:
            draw_ellipse(centre - (0, brow), 12, arch, None, (190, 350))
    nose = CROP_POINTS[2] + (0, rng.uniform(-2, 8))
    if (kind := rng.random()) < 0.4:
        corners = nose + np.array([(0, -rng.uniform(12, 26)), (rng.uniform(-9, 9), 2), (rng.uniform(-3, 3), 4)])
        cv2.polylines(canvas, [(2 * corners).astype(np.int32)], False, (ink,), pen, cv2.LINE_AA)
    elif kind < 0.8:
        draw_ellipse(nose, rng.uniform(3, 10), rng.uniform(2, 7), None, (0, int(rng.choice((180, 360)))))
    fill = int(rng.integers(256)) if rng.random() < 0.45 else None
    mouth = CROP_POINTS[3:].mean(axis=0) + np.array((0, rng.uniform(-9, 3)))
    draw_ellipse(mouth, rng.uniform(12, 30), rng.uniform(1, 16), fill, (0, 360) if rng.random() < 0.2 else (10, 170))
    return np.asarray(cv2.resize(canvas, (CROP_SIZE,) * 2, interpolation=cv2.INTER_AREA), np.uint8)
