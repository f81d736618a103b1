"""Engine names and the FAR range, shared by the settings and the engine, which must not import each other."""

from typing import Literal, get_args

EngineName = Literal["builtin", "full", "classic"]
ENGINE_NAMES: tuple[EngineName, ...] = get_args(EngineName)

MIN_FAR, MAX_FAR = 1e-6, 0.1
"""The valid range of `target_far`."""
