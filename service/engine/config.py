"""Which engine to load, and where its files are."""

from dataclasses import dataclass
from pathlib import Path

from service.choices import EngineName

DEFAULT_NORMALIZATION = "blend"
"""The one with the lowest FRR at a FAR of 0.001 on held-out Yale B subjects."""


@dataclass(frozen=True)
class EngineConfig:
    name: EngineName = "builtin"
    normalization: str = DEFAULT_NORMALIZATION
    """For `classic`."""
    model_dir: Path | None = None
    """For `full`."""
    eyes: tuple[float, float, float, float] | None = None
    """x1, y1, x2, y2 as fractions of every photo's width and height. If set, face detection is skipped."""
    profile_dir: Path | None = None
    """The directory to which `evenlight train` wrote a site's profile."""
