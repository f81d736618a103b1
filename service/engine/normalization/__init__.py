"""Normalization: remove illumination from an aligned face.

A normalization is a function, named for its method, from the grey 160x160 crop to a 2-D float32 map. To add one, write
the function and register it in `NORMALIZATIONS`.
"""

from collections.abc import Callable, Mapping

import numpy as np

from service.engine.alignment import to_grey
from service.engine.normalization import baselines, blend, fourier, patterns, smoothing
from service.engine.results import Floats, Pixels

NORMALIZATIONS: Mapping[str, Callable[[Pixels], Floats]] = {
    "norm1": patterns.norm1,
    "hf-norm1": patterns.hf_norm1,
    "lbp256": patterns.lbp256,
    "lbp9": patterns.lbp9,
    "hf-lbp256": patterns.hf_lbp256,
    "hf-lbp9": patterns.hf_lbp9,
    "fourier-magnitude": fourier.build_gradient_normalization(np.abs),
    "fourier-phase": fourier.build_gradient_normalization(np.angle),
    "fourier-real": fourier.build_gradient_normalization(np.real),
    "fourier-imaginary": fourier.build_gradient_normalization(np.imag),
    "plain-fourier-magnitude": fourier.build_image_normalization(np.abs),
    "plain-fourier-phase": fourier.build_image_normalization(np.angle),
    "plain-fourier-real": fourier.build_image_normalization(np.real),
    "plain-fourier-imaginary": fourier.build_image_normalization(np.imag),
    "plain": fourier.crop_small_face,
    "anisotropic": smoothing.anisotropic,
    "tan-triggs": baselines.tan_triggs,
    "gradientfaces": baselines.gradientfaces,
    "weber-face": baselines.weber_face,
    "blend": blend.blend,
}


def render_previews(crop: Pixels) -> dict[str, Pixels]:
    """Return each normalization of a grey or BGR `crop` as a grey image, by name."""
    face = to_grey(crop)
    return {name: _to_display_image(normalize(face)) for name, normalize in NORMALIZATIONS.items()}


def _to_display_image(values: Floats) -> Pixels:
    # A spectrum's few peaks would otherwise leave the rest of it one flat grey.
    low, high = np.percentile(values, (2, 98))
    return np.asarray(np.clip((values - low) * 255 / max(high - low, 1e-6), 0, 255).round(), np.uint8)
