"""The normalizations, against facts that their papers state."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from service.engine.alignment import CROP_POINTS, CROP_SIZE, align_face, to_bgr
from service.engine.normalization import NORMALIZATIONS, fourier, patterns, render_previews, smoothing

FIGURE_5 = np.array([[5, 9, 1], [4, 4, 6], [7, 2, 3]], np.uint8)
ORL_EYES = np.array([(28, 52), (63, 52)], np.float32)


@pytest.fixture(scope="module")
def crop(orl):
    return align_face(cv2.imdecode(np.frombuffer(orl["s1"][0], np.uint8), cv2.IMREAD_GRAYSCALE), ORL_EYES)


def compute_correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_figure_5_gives_211_and_5():
    assert patterns.compute_lbp_codes(FIGURE_5)[1, 1] == 0b11010011 == 211
    assert patterns.compute_lbp_counts(FIGURE_5)[1, 1] == 5


@given(arrays(np.uint8, (6, 7)), arrays(np.int64, 256, elements=st.integers(1, 1000)))
def test_patterns_ignore_any_increasing_change_of_grey_levels(image, steps):
    changed = steps.cumsum().astype(np.float32)[image]
    assert np.array_equal(patterns.compute_lbp_codes(changed), patterns.compute_lbp_codes(image))
    assert np.array_equal(patterns.compute_lbp_counts(changed), patterns.compute_lbp_counts(image))


@given(arrays(np.uint8, (6, 7)))
def test_lbp9_adds_up_the_bits_of_lbp256(image):
    codes = patterns.compute_lbp_codes(image).astype(np.uint8)
    assert np.array_equal(patterns.compute_lbp_counts(image), np.bitwise_count(codes))


@given(arrays(np.uint8, 40), st.floats(-3, 3), st.floats(0, 255))
def test_the_filter_removes_any_function_of_x_plus_a_slope_in_y(row, slope, level):
    light = (row + slope * np.arange(30)[:, None] + level).astype(np.float32)
    assert np.abs(patterns.apply_horizontal_filter(light)[3:-3]).max() < 1e-3


def test_the_filter_is_the_second_derivative_of_a_5_by_1_gaussian(crop):
    expected = ndimage.gaussian_filter(crop.astype(float), sigma=(1, 5), order=(2, 0), mode="mirror", truncate=6)
    assert np.abs(patterns.apply_horizontal_filter(crop) - expected).max() < 0.02 * np.abs(expected).max()


@pytest.mark.parametrize("name", ["norm1", "hf-norm1"])
def test_norm1_gives_zero_mean_and_unit_variance_on_100x100(crop, name):
    face = NORMALIZATIONS[name](crop)
    assert face.shape == (100, 100)
    assert (face.mean(), face.var()) == pytest.approx((0, 1), abs=1e-4)


@pytest.mark.parametrize(("eye", "row_and_column"), [(0, (19, 12)), (1, (19, 38))])
def test_the_small_face_is_55x51_with_the_eyes_where_the_paper_puts_them(eye, row_and_column):
    y, x = np.indices((CROP_SIZE, CROP_SIZE))
    spot = 255 * np.exp(-((x - CROP_POINTS[eye, 0]) ** 2 + (y - CROP_POINTS[eye, 1]) ** 2) / 30)
    face = fourier.crop_small_face(spot.astype(np.uint8))
    assert face.shape == (55, 51)
    assert ndimage.center_of_mass(face) == pytest.approx(row_and_column, abs=0.1)


def test_the_complex_gradient_is_dx_plus_i_dy():
    y, x = np.indices((5, 6))
    assert np.allclose(fourier.compute_complex_gradient(2 * x - 3 * y + 7), 2 - 3j)


@pytest.mark.parametrize(
    ("prefix", "source"), [("fourier", fourier.compute_complex_gradient), ("plain-fourier", np.asarray)]
)
def test_both_pairs_of_parts_are_the_fourier_transform_as_defined(crop, prefix, source):
    def build_dft_matrix(count):
        return np.exp(-2j * np.pi * np.outer(np.arange(count) - count // 2, np.arange(count)) / count)

    expected = build_dft_matrix(55) @ source(fourier.crop_small_face(crop)) @ build_dft_matrix(51).T
    magnitude, phase, real, imaginary = (
        NORMALIZATIONS[f"{prefix}-{part}"](crop) for part in ("magnitude", "phase", "real", "imaginary")
    )
    assert np.allclose(real + 1j * imaginary, expected, atol=0.01)
    assert np.allclose(magnitude * np.exp(1j * phase), expected, atol=0.01)


def test_luminance_solves_the_smoothing_equations():
    image = np.random.default_rng(0).uniform(1, 256, (7, 5)).astype(np.float32)
    pixels, index = image.ravel(), np.arange(image.size).reshape(image.shape)
    first, second = np.r_[index[:, 1:].flat, index[1:].flat], np.r_[index[:, :-1].flat, index[:-1].flat]
    contrast = np.abs(pixels[first] - pixels[second]) / np.minimum(pixels[first], pixels[second])
    weights = sparse.csr_array((smoothing.SMOOTHNESS / (smoothing.MIN_CONTRAST + contrast), (first, second)), (35, 35))
    system = sparse.eye_array(35) + sparse.csgraph.laplacian(weights + weights.T)
    assert np.allclose(smoothing.estimate_luminance(image).ravel(), spsolve(system.tocsr(), pixels), rtol=1e-4)


@pytest.mark.parametrize(
    "name", ["lbp9", "hf-lbp9", "anisotropic", "tan-triggs", "gradientfaces", "weber-face", "blend"]
)
def test_side_light_changes_a_normalized_face_less_than_a_plain_one(crop, name):
    lit = (crop * np.linspace(-2, 3, CROP_SIZE).clip(0.4, 1)).round().astype(np.uint8)
    normalize, plain = NORMALIZATIONS[name], NORMALIZATIONS["norm1"]
    assert compute_correlation(normalize(lit), normalize(crop)) > 0.7 > compute_correlation(plain(lit), plain(crop))


@pytest.mark.parametrize("name", NORMALIZATIONS)
@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_flat_crop_gives_a_finite_map(crop, name, level):
    values = NORMALIZATIONS[name](np.full_like(crop, level))
    assert values.dtype == np.float32
    assert values.ndim == 2
    assert np.isfinite(values).all()


def test_previews_show_every_normalization_in_full_contrast(crop):
    previews = render_previews(to_bgr(crop))
    assert list(previews) == list(NORMALIZATIONS)
    assert {(preview.dtype.name, preview.min(), preview.max()) for preview in previews.values()} == {("uint8", 0, 255)}
