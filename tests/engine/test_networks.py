"""The embedding networks."""

import numpy as np
import onnx
import pytest
from PIL import Image, ImageFilter

from service.engine.download import MBF_WEIGHTS
from service.engine.embedding.builtin import FIRST_STAGE_MARGIN, BuiltinNetwork
from service.engine.embedding.mbf import GRAPH_PATH, MbfNetwork, fuse_embeddings
from service.engine.network import SHIPPED_DIRECTORY
from service.engine.scoring import l2_normalize

MARGINS = {"embedding": 0, "first-stage": FIRST_STAGE_MARGIN}


@pytest.fixture(scope="module", params=MARGINS)
def network(request):
    return BuiltinNetwork(SHIPPED_DIRECTORY / f"{request.param}.onnx", MARGINS[request.param])


@pytest.fixture(scope="module")
def crops(pipeline, orl):
    """Two photos each of twelve people."""
    photo_sets = [photos for photos in orl.values() if len(photos) > 1][:12]
    return [[pipeline.detect_face(photo, enrolling=True).crop for photo in photos[:2]] for photos in photo_sets]


def add_side_light(crop):
    return (crop * np.linspace(0.05, 1.3, crop.shape[1])[:, None]).clip(0, 255).astype(np.uint8)


def overexpose(crop):
    return (crop * 1.8).clip(0, 255).astype(np.uint8)


def add_backlight_and_noise(crop):
    return (crop * 0.15 + np.random.default_rng(0).normal(40, 1.5, crop.shape)).astype(np.uint8)


@pytest.mark.parametrize("light", [np.asarray, add_side_light, overexpose, add_backlight_and_noise])
def test_nearest_embedding_is_the_same_person_in_any_light(network, crops, light):
    enrolled = np.array([network(first) for first, _ in crops])
    probes = np.array([network(light(second)) for _, second in crops])
    assert (probes @ enrolled.T).argmax(axis=1).tolist() == list(range(len(crops)))


def test_embedding_norm_is_lower_for_a_blurred_face(network, crops):
    for crop, _ in crops:
        blurred = np.asarray(Image.fromarray(crop).filter(ImageFilter.GaussianBlur(6)))
        assert np.linalg.norm(network(blurred)) < np.linalg.norm(network(crop)) < 1.2


@pytest.mark.parametrize("name", ["detector", "refiner", "distortions", *MARGINS])
def test_network_is_small_and_cannot_overflow_on_any_processor(name):
    """Without VNNI, x86 adds two products of a byte and a weight in 16 bits, which only 7-bit weights fit."""
    path = SHIPPED_DIRECTORY / f"{name}.onnx"
    tensors = map(onnx.numpy_helper.to_array, onnx.load(path).graph.initializer)
    weights = np.concatenate([tensor.ravel() for tensor in tensors if tensor.dtype == np.int8])
    assert 2 * 255 * np.abs(weights.astype(int)).max() < 2**15
    assert weights.size > (0.8 if name == "embedding" else 0.7) * path.stat().st_size
    assert path.stat().st_size <= (5_200_000 if name == "embedding" else 1_000_000)


@pytest.mark.parametrize("name", MARGINS)
def test_embedding_network_uses_only_integer_layers(name):
    """Floating point rounds differently on other processors, and every later layer would magnify that."""
    op_types = [node.op_type for node in onnx.load(SHIPPED_DIRECTORY / f"{name}.onnx").graph.node]
    layers = op_types[op_types.index("QuantizeLinear") + 1 : op_types.index("DequantizeLinear")]
    assert set(layers) == {"QLinearConv", "QLinearAdd", "Flatten", "QGemm"}
    assert layers.count("QLinearConv") == sum("Conv" in op_type for op_type in op_types)


def test_mbf_graph_holds_none_of_the_published_weights():
    tensors = onnx.load(GRAPH_PATH, load_external_data=False).graph.initializer
    external = [
        {entry.key: entry.value for entry in tensor.external_data} for tensor in tensors if tensor.external_data
    ]
    assert {entry["location"] for entry in external} == {MBF_WEIGHTS.name}
    assert sum(int(entry["length"]) for entry in external) > 0.95 * MBF_WEIGHTS.size


def test_mbf_embeds_into_the_builtin_space(full_model_directory, crops):
    networks = BuiltinNetwork(SHIPPED_DIRECTORY / "embedding.onnx"), MbfNetwork(full_model_directory)
    builtin, mbf = (l2_normalize(np.array([network(crop) for crop, _ in crops])) for network in networks)
    cosines = builtin @ mbf.T
    assert cosines.diagonal().min() > 0.7 > 0.5 > cosines[~np.eye(len(crops), dtype=bool)].max()


def test_fusion_ignores_mbf_where_it_disagrees():
    builtin = np.float32([0.5, 0])
    assert fuse_embeddings(builtin, np.float32([1, 2])) == pytest.approx(builtin)
    fused = fuse_embeddings(builtin, np.float32([3, 1]))
    assert fused[1] > 0
    assert np.linalg.norm(fused) == pytest.approx(0.5)
