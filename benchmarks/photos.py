"""Measure landmark error, rejection rates and false detections: the table of docs/photos.md."""

import csv
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.publishing import create_parser, publish_table
from benchmarks.synthetic import add_mask, add_sunglasses, place_in_webcam_frame
from service.datasets.protocol import read_protocol
from service.engine import EngineConfig, FacePipeline, Floats, Pixels, UnusableImageError
from service.evaluation.tables import Table

SYNTHETIC_CASES: dict[str, tuple[Callable[[Pixels, Floats], Pixels], str | None]] = {
    "Sideways: detected": (lambda photo, _: np.rot90(photo), None),
    "Upside down: detected": (lambda photo, _: np.rot90(photo, 2), None),
    "24 pixels between the eyes in 1080p: detected": (partial(place_in_webcam_frame, eye_distance=24), None),
    "12 pixels: `face_too_small`": (partial(place_in_webcam_frame, eye_distance=12), "face_too_small"),
    "Drawn thick frames: enrolled": (add_sunglasses, None),
    "Drawn sunglasses: `face_covered`": (partial(add_sunglasses, tint=245), "face_covered"),
    "Drawn mask: `face_covered`": (add_mask, "face_covered"),
}
"""Each change to a photo, and the code that enrolling it should give."""


def get_error_code(pipeline: FacePipeline, photo: bytes, *, enrolling: bool = True) -> str | None:
    try:
        pipeline.detect_face(photo, enrolling=enrolling)
    except UnusableImageError as error:
        return error.code
    return None


def encode_jpeg(pixels: Pixels) -> bytes:
    return cv2.imencode(".jpg", pixels)[1].tobytes()


def measure_eye_errors(pipeline: FacePipeline, london: Path) -> str:
    errors = []
    with (london / "pupils.csv").open(newline="") as rows:
        for name, *values in list(csv.reader(rows))[1:]:
            pupils = np.array(values, float).reshape(2, 2)
            distances = np.linalg.norm(
                pipeline.detect_face((london / name).read_bytes()).landmarks[:2] - pupils, axis=1
            )
            errors += list(distances / np.linalg.norm(pupils[1] - pupils[0]))
    return f"{np.median(errors):.1%}, {np.quantile(errors, 0.95):.1%}"


def measure_rejections_by_group(pipeline: FacePipeline, protocols: Path, *, enrolling: bool) -> str:
    rates = []
    for protocol in map(read_protocol, protocols.glob("lookalike-*.csv")):
        files = {path for _, path in protocol.probes}.union(*protocol.users.values())
        rates.append(
            np.mean([get_error_code(pipeline, file.read_bytes(), enrolling=enrolling) is not None for file in files])
        )
    return f"{np.mean(rates):.1%}, {max(rates):.1%}"


def count_matching(pipeline: FacePipeline, photos: Iterable[bytes], code: str | None) -> str:
    codes = [get_error_code(pipeline, photo) for photo in photos]
    return f"{codes.count(code)} of {len(codes)}"


def generate_blank_photos() -> Iterable[bytes]:
    """Flat greys, and noise from fine to blotchy."""
    rng = np.random.default_rng(0)
    images = [np.full((480, 640), level, np.uint8) for level in range(0, 256, 15)]
    images += [rng.integers(0, 256, (side, side, 3), np.uint8) for side in (12, 24, 48, 120, 480) * 40]
    return (encode_jpeg(np.asarray(cv2.resize(image, (640, 480)), np.uint8)) for image in images)


def measure_rows(pipeline: FacePipeline, shared: Path) -> Iterator[list[str]]:
    faces = shared / "faces"
    yield [
        "London, eye error over eye distance: median, 95th percentile",
        measure_eye_errors(pipeline, faces / "london"),
    ]
    for use, enrolling in (("as probes", False), ("at enrollment", True)):
        rates = measure_rejections_by_group(pipeline, shared / "protocols", enrolling=enrolling)
        yield [f"FairFace, rejected {use}: all groups, worst group", rates]
    objects = map(Path.read_bytes, (faces / "no-faces").glob("[g-z]*.jpg"))
    yield ["Objects and animals: enrolled", count_matching(pipeline, objects, None)]
    yield ["Flat or noise images: enrolled", count_matching(pipeline, generate_blank_photos(), None)]
    paths = [
        path
        for path in sorted((faces / "caltech").glob("*/*.jpg"))[::4]
        if not get_error_code(pipeline, path.read_bytes())
    ]
    scenes = [
        (np.asarray(cv2.imread(str(path)), np.uint8), pipeline.detect_face(path.read_bytes()).landmarks)
        for path in paths
    ]
    for name, (change, code) in SYNTHETIC_CASES.items():
        yield [name, count_matching(pipeline, (encode_jpeg(change(*scene)) for scene in scenes), code)]


def main() -> None:
    args = create_parser("photos", __doc__).parse_args()
    publish_table(
        Table("Face detection", ["", "Result"], list(measure_rows(FacePipeline(EngineConfig()), args.shared))),
        args.write,
    )


if __name__ == "__main__":
    main()
