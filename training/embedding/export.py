"""Rotate the trained networks' outputs onto their principal axes, quantize them, and write them into the package."""

from copy import deepcopy

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from service.engine.embedding.builtin import cut_window
from service.engine.embedding.mbf import GRAPH_PATH
from service.engine.network import SHIPPED_DIRECTORY
from training.embedding.camera import Camera
from training.embedding.corpus import load_corpus
from training.embedding.mbf_graph import write_mbf_graph
from training.embedding.networks import TEACHER_DIMENSION, normalize_exposure, remove_margin
from training.embedding.recipe import WEIGHTS_PATH, load_networks
from training.embedding.teacher import Teacher
from training.onnx_export import export_network
from training.optimization import DEVICE
from training.quantize import quantize

PCA_EXAMPLE_COUNT, TEACHER_EXAMPLE_COUNT, QUANTIZATION_EXAMPLE_COUNT = 2000, 256, 256


def export_networks() -> None:
    """Write the three networks in WEIGHTS_PATH, and the graph that maps MBF into their output space."""
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    networks, corpus = load_networks(load_file(WEIGHTS_PATH)).to(DEVICE).eval(), load_corpus()
    rows = torch.randperm(len(corpus.faces))[:PCA_EXAMPLE_COUNT]
    crops = corpus.faces[rows]
    windows = torch.tensor(
        np.array([cut_window(crop) for crop in crops.permute(0, 2, 3, 1).contiguous().cpu().numpy()])
    )
    embedding = nn.Sequential(networks.normalization, *networks.embedding)
    vectors = torch.cat([embedding(batch.to(DEVICE)) for batch in windows.split(16)])
    projection = _fit_projection(vectors, is_sharp=corpus.groups[rows] == 0)

    teacher, inputs = Teacher(), (255 * normalize_exposure(windows[:TEACHER_EXAMPLE_COUNT])).clamp(max=255)
    targets = torch.cat([teacher.compute_features(batch)[-1].float() for batch in inputs.split(16)])
    scale = 1 / targets.std(0).mean()
    bias = (vectors[:TEACHER_EXAMPLE_COUNT] - scale * targets).mean(0) @ projection
    write_mbf_graph(GRAPH_PATH, (scale * projection).cpu().numpy(), bias.cpu().numpy())

    examples = Camera(corpus).photograph_crops(crops[:QUANTIZATION_EXAMPLE_COUNT].float()).windows.byte().cpu()
    first_stage = nn.Sequential(networks.narrow_normalization, *networks.first_stage)
    _write_network("embedding", _project_output(embedding, projection), examples)
    _write_network("first-stage", _project_output(first_stage, projection), remove_margin(examples))
    _write_network("distortions", nn.Sequential(networks.normalization, *networks.classifier).eval(), examples)


def _fit_projection(vectors: Tensor, is_sharp: Tensor) -> Tensor:
    """Return the matrix that takes `vectors` to their principal axes, less the axis of image quality.

    That axis runs from FairFace's small, soft photos to LFW's, for which `is_sharp` is True. Everyone at one camera
    is displaced alike along it, which would raise impostors' scores.
    """
    directions = functional.normalize(vectors)
    axis = functional.normalize(directions[is_sharp].mean(0) - directions[~is_sharp].mean(0), dim=0)
    axes = torch.linalg.svd(vectors - (vectors @ axis).outer(axis), full_matrices=False).Vh.T
    # The targets had unit variance, so this scale gives a clear face a norm of about 1.
    return (axes - axis.outer(axis @ axes)) / TEACHER_DIMENSION**0.5


def _project_output(network: nn.Sequential, projection: Tensor) -> nn.Module:
    """Return a copy of `network` with `projection` folded into its last layer."""
    network = deepcopy(network)
    layer = network[-1][-1]
    layer.weight, layer.bias = nn.Parameter(projection.T @ layer.weight), nn.Parameter(layer.bias @ projection)
    return network.eval()


def _write_network(name: str, network: nn.Module, examples: Tensor) -> None:
    path, examples = SHIPPED_DIRECTORY / f"{name}.onnx", examples.contiguous()
    export_network(network, examples[0], path)
    quantize(path, examples.numpy())
