"""The Yale B half of the Fourier paper's Tables 2 and 3."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, combinations, product

import numpy as np

from benchmarks.yale.images import EYES, Light, YaleImage
from service.engine import NORMALIZATIONS, EngineConfig, FacePipeline, Floats, Pixels
from service.engine.alignment import to_grey
from service.engine.normalization import fourier
from service.evaluation import metrics
from service.evaluation.metrics import Scores
from service.evaluation.tables import Table

FRONT = Light(0, 0)
SIDES = (Light(-20, 10), Light(20, 10))
ABOVE_AND_BELOW = (Light(0, 20), Light(0, -20))
"""The paper does not name its lights. Its plain images' correlations fit about 20 degrees, on other people's faces."""
WIDER_SIDES = [(Light(-azimuth, 0), Light(azimuth, 0)) for azimuth in (10, 25, 50, 70)]

COMPARISONS = {
    "1: left against right": list(combinations(SIDES, 2)),
    "2: above against below": list(combinations(ABOVE_AND_BELOW, 2)),
    "3: left and right against above and below": list(product(SIDES, ABOVE_AND_BELOW)),
}
TABLE_2 = {
    "fourier-magnitude": ((0.78, 0.73, 93.58), (0.72, 0.66, 50.84), (0.63, 0.58, 85.50)),
    "fourier-phase": ((0.09, 0.04, 44.44), (0.13, 0.03, 98.64), (0.10, 0.03, 56.79)),
    "fourier-real": ((0.92, 0.56, 22.88), (0.93, 0.69, 20.86), (0.90, 0.65, 31.35)),
    "fourier-imaginary": ((0.52, 0.51, 95.00), (0.69, 0.63, 91.30), (0.53, 0.45, 57.45)),
    "plain-fourier-magnitude": ((0.75, 0.70, 93.33), (0.82, 0.73, 75.39), (0.81, 0.69, 67.58)),
    "plain-fourier-phase": ((0.13, 0.02, 58.55), (0.17, 0.08, 54.41), (0.15, 0.08, 40.00)),
    "plain-fourier-real": ((0.97, 0.95, 44.06), (0.95, 0.93, 71.56), (0.97, 0.93, 75.00)),
    "plain-fourier-imaginary": ((0.58, 0.33, 18.51), (0.93, 0.78, 69.00), (0.68, 0.62, 65.52)),
    "plain": ((0.45, 0.34, 75.55), (0.85, 0.77, 73.14), (0.57, 0.53, 53.65)),
}
"""The paper's Av(A), Av(B) and overlap in percent, for each comparison."""
TABLE_3: dict[str, tuple[fourier.Part, tuple[float, ...]]] = {
    "magnitude": (np.abs, (0.56, 0.58, 0.63, 0.67)),
    "phase": (np.angle, (0.11, 0.16, 0.08, 0.11)),
    "real": (np.real, (0.85, 0.89, 0.92, 0.96)),
    "imaginary": (np.imag, (0.51, 0.63, 0.45, 0.67)),
}
"""A part of the spectrum, and the paper's two Av(A) for comparison 4, then for comparison 5."""

Crops = dict[Light, list[Pixels]]
"""Every person's face under each light, with the people in one order."""
Normalization = Callable[[Pixels], Floats]


def build_tables(images: Sequence[YaleImage]) -> list[Table]:
    pipeline = FacePipeline(EngineConfig("classic", eyes=EYES), needs_colour=False)
    crops = {
        light: [to_grey(pipeline.detect_face(image.path.read_bytes()).crop) for image in images if image.light == light]
        for light in chain([FRONT], SIDES, ABOVE_AND_BELOW, *WIDER_SIDES)
    }
    return [*_build_table_2(crops), _build_table_3(crops), _measure_overlap_by_angle(crops)]


def _build_table_2(crops: Crops) -> Iterator[Table]:
    for number, (title, pairs) in enumerate(COMPARISONS.items()):
        rows = []
        for name, published in TABLE_2.items():
            normalize, (own, others, overlap) = NORMALIZATIONS[name], published[number]
            genuine, impostor = _correlate(crops, pairs, normalize, normalize)
            cells = [
                _format_comparison(genuine.mean(), own),
                _format_comparison(impostor.mean(), others),
                _format_comparison(100 * metrics.compute_overlap(genuine, impostor), overlap, digits=0),
                _format_comparison(metrics.compute_mean_distance(genuine, impostor), own - others),
            ]
            rows.append([f"`{name}`", *cells])
        yield Table(
            f"Table 2, comparison {title}", ["Representation", "Av(A)", "Av(B)", "Overlap, %", "Distance"], rows
        )


def _build_table_3(crops: Crops) -> Table:
    rows = []
    for name, (part, published) in TABLE_3.items():
        plain, smoothed = (
            fourier.build_gradient_normalization(part),
            fourier.build_gradient_normalization(part, NORMALIZATIONS["anisotropic"]),
        )
        measured = [
            _correlate(crops, list(product([FRONT], lights)), frontal, plain)[0].mean()
            for lights in (SIDES, ABOVE_AND_BELOW)
            for frontal in (plain, smoothed)
        ]
        rows.append([f"`fourier-{name}`", *map(_format_comparison, measured, published, strict=True)])
    header = ["Representation", "4: plain", "4: smoothed", "5: plain", "5: smoothed"]
    return Table(
        "Table 3: Av(A) of the frontal photo against left and right (4), and above and below (5)", header, rows
    )


def _measure_overlap_by_angle(crops: Crops) -> Table:
    rows = []
    for name in ("plain", "fourier-real", "fourier-imaginary", "fourier-magnitude", "anisotropic", "lbp9", "hf-lbp9"):
        scores = (_correlate(crops, [pair], NORMALIZATIONS[name], NORMALIZATIONS[name]) for pair in WIDER_SIDES)
        rows.append([f"`{name}`", *(f"{100 * metrics.compute_overlap(*both):.0f}" for both in scores)])
    header = ["Representation", *(f"{right.azimuth} degrees" for _, right in WIDER_SIDES)]
    return Table("Overlap in percent, left against right, as the lights move out", header, rows)


def _correlate(
    crops: Crops, pairs: Sequence[tuple[Light, Light]], first: Normalization, second: Normalization
) -> tuple[Scores, Scores]:
    """The normalized correlations across each pair of lights: of one person's photos, and of two people's."""
    genuine, impostor = [], []
    for one, other in pairs:
        maps = [first(crop).ravel() for crop in crops[one]], [second(crop).ravel() for crop in crops[other]]
        same = np.eye(len(crops[one]), dtype=bool)
        correlations = np.corrcoef(*maps)[: len(same), len(same) :]
        genuine.append(correlations[same])
        impostor.append(correlations[~same])
    return np.concatenate(genuine), np.concatenate(impostor)


def _format_comparison(measured: float, published: float, digits: int = 2) -> str:
    return f"{measured:z.{digits}f} ({published:.{digits}f})"
