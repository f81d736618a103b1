"""Face recognition, with no knowledge of HTTP or databases.

`pipeline.py` runs decoding, detection, alignment and quality. `engine.py` runs embedding and scoring.
"""

from service.choices import MAX_FAR, MIN_FAR
from service.engine.config import DEFAULT_NORMALIZATION, EngineConfig
from service.engine.decision import MAX_FRAMES, Attempt, Decision, Threshold
from service.engine.decoding import MAX_PHOTO_BYTES
from service.engine.embedding.extractor import Extractor
from service.engine.embedding.streams import Stream
from service.engine.engine import Engine, load_engine
from service.engine.errors import (
    DecoderProcessError,
    EngineSetupError,
    ImageErrorCode,
    TemplateMismatchError,
    UnusableImageError,
)
from service.engine.gallery import Gallery
from service.engine.normalization import NORMALIZATIONS, render_previews
from service.engine.pipeline import FacePipeline
from service.engine.profile import Profile, get_profile_path, read_profile, write_profile
from service.engine.results import Advice, Face, FaceResult, Floats, Pixels, Quality
from service.engine.scoring import Embeddings
from service.engine.screening import Screening
from service.engine.template import Template, pack_crop, unpack_crop

__all__ = [
    "DEFAULT_NORMALIZATION",
    "MAX_FAR",
    "MAX_FRAMES",
    "MAX_PHOTO_BYTES",
    "MIN_FAR",
    "NORMALIZATIONS",
    "Advice",
    "Attempt",
    "Decision",
    "DecoderProcessError",
    "Embeddings",
    "Engine",
    "EngineConfig",
    "EngineSetupError",
    "Extractor",
    "Face",
    "FacePipeline",
    "FaceResult",
    "Floats",
    "Gallery",
    "ImageErrorCode",
    "Pixels",
    "Profile",
    "Quality",
    "Screening",
    "Stream",
    "Template",
    "TemplateMismatchError",
    "Threshold",
    "UnusableImageError",
    "get_profile_path",
    "load_engine",
    "pack_crop",
    "read_profile",
    "render_previews",
    "unpack_crop",
    "write_profile",
]
