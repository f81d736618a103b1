"""Scoring: compare a probe with a user model, and calibrate the result. docs/scoring.md has the equations.

These names are the parts of a profile, which `service.fitting` builds.
"""

from service.engine.scoring.background import Background, compute_norms, l2_normalize, power_normalize
from service.engine.scoring.calibration import Calibration, compute_normal_deviate
from service.engine.scoring.embeddings import Embeddings, Features
from service.engine.scoring.scorer import Scorer, UserModel

__all__ = [
    "Background",
    "Calibration",
    "Embeddings",
    "Features",
    "Scorer",
    "UserModel",
    "compute_normal_deviate",
    "compute_norms",
    "l2_normalize",
    "power_normalize",
]
