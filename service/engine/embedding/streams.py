"""The engines, as data. Each is a list of streams: functions from a crop to a vector, run as a cascade."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from service.choices import EngineName
from service.engine import download
from service.engine.alignment import to_grey
from service.engine.config import EngineConfig
from service.engine.embedding.builtin import FIRST_STAGE_MARGIN, BuiltinNetwork
from service.engine.embedding.mbf import GRAPH_PATH, WEIGHT_BY_AGREEMENT, MbfNetwork, fuse_embeddings
from service.engine.errors import EngineSetupError
from service.engine.network import SHIPPED_DIRECTORY
from service.engine.normalization import NORMALIZATIONS
from service.engine.normalization.patterns import standardize
from service.engine.quality import measure_quality
from service.engine.results import Floats, Pixels
from service.engine.scoring import l2_normalize

TEXTURE_CONFIDENCE = (0.2, 0.5), (0.01, 0.8)
"""Two values of `Quality.unevenness`, and the texture stream's confidence at each. From held-out Yale B subjects."""


@dataclass(frozen=True)
class Stream:
    name: str
    """Changes whenever its vectors do."""
    embed: Callable[[Pixels, Sequence[Floats]], Floats]
    """From a grey or BGR crop and its vectors in the earlier streams, to a vector whose norm is its confidence."""
    is_image: bool = False
    """Whether the values are pixels, in which some illumination remains."""
    is_early: bool = False
    """Whether it serves only for early accepts, and has no weight in the final score."""


def _identify_network(path: Path) -> str:
    return f"{path.stem}-{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}"


def _load_first_stage(_: EngineConfig) -> Stream:
    path = SHIPPED_DIRECTORY / "first-stage.onnx"
    network = BuiltinNetwork(path, FIRST_STAGE_MARGIN)
    return Stream(_identify_network(path), lambda crop, _: network(crop), is_early=True)


def _load_builtin_stream(config: EngineConfig) -> Stream:
    path = SHIPPED_DIRECTORY / "embedding.onnx"
    network = BuiltinNetwork(path)
    return Stream(_identify_network(path), lambda crop, _: network(crop), is_early=config.name == "full")


def _load_fused_stream(config: EngineConfig) -> Stream:
    if config.model_dir is None:
        raise EngineSetupError("The full engine needs a directory for its model. Set EVENLIGHT_MODEL_DIR.")
    download.ensure_model(config.model_dir)
    network, name = MbfNetwork(config.model_dir), f"{_identify_network(GRAPH_PATH)}-{WEIGHT_BY_AGREEMENT}"
    return Stream(name, lambda crop, earlier: fuse_embeddings(earlier[-1], network(crop)))


def _load_normalization_stream(config: EngineConfig) -> Stream:
    return Stream(config.normalization, lambda crop, _: _embed_normalized(config.normalization, crop), is_image=True)


def _load_texture_stream(_: EngineConfig) -> Stream:
    """Its confidence is low in even light, where texture would match the room as much as the face."""

    def embed(crop: Pixels, _: Sequence[Floats]) -> Floats:
        confidence = np.interp(measure_quality(crop).unevenness, *TEXTURE_CONFIDENCE)
        return _embed_normalized("blend", crop) * np.float32(confidence)

    return Stream(f"texture-{TEXTURE_CONFIDENCE}", embed, is_image=True)


def _embed_normalized(normalization: str, crop: Pixels) -> Floats:
    return l2_normalize(standardize(NORMALIZATIONS[normalization](to_grey(crop))).ravel())


@dataclass(frozen=True)
class Design:
    streams: tuple[Callable[[EngineConfig], Stream], ...]
    """In cascade order. The last is the main stream, which decides every attempt that reaches it."""
    aligned_streams: tuple[Callable[[EngineConfig], Stream], ...] = ()
    """Added if `EngineConfig.eyes` is set. They cannot tolerate a detector's error of a few pixels."""
    needs_colour: bool = True


DESIGNS: Mapping[EngineName, Design] = {
    "builtin": Design((_load_first_stage, _load_builtin_stream), (_load_texture_stream,)),
    "full": Design((_load_first_stage, _load_builtin_stream, _load_fused_stream), (_load_texture_stream,)),
    "classic": Design((_load_normalization_stream,), needs_colour=False),
}


def get_profile_name(config: EngineConfig) -> str:
    """Return the name of the profile that `config` needs."""
    design = DESIGNS[config.name]
    normalization = f"-{config.normalization}" if _load_normalization_stream in design.streams else ""
    return config.name + normalization + ("-aligned" if config.eyes and design.aligned_streams else "")


def load_streams(config: EngineConfig) -> list[Stream]:
    """Return the streams of `config` in cascade order. Raises `EngineSetupError`."""
    design = DESIGNS[config.name]
    return [load(config) for load in design.streams + (design.aligned_streams if config.eyes else ())]
