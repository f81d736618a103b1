"""Fit an engine's profile to faces: the scorer to one set of people, and its calibration to others."""

from service.fitting.calibration import calibrate
from service.fitting.scorer import align_stages, fit_scorer
from service.fitting.site import ErrorRates, SiteFit, fit_site_profile
from service.fitting.trials import LabeledFeatures, ScoredTrials, draw_enrollments, score_trials

__all__ = [
    "ErrorRates",
    "LabeledFeatures",
    "ScoredTrials",
    "SiteFit",
    "align_stages",
    "calibrate",
    "draw_enrollments",
    "fit_scorer",
    "fit_site_profile",
    "score_trials",
]
