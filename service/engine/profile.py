"""A profile: an engine's fitted parameters, apart from its networks."""

from dataclasses import dataclass
from pathlib import Path

from service.engine import records
from service.engine.config import EngineConfig
from service.engine.embedding.streams import get_profile_name
from service.engine.errors import EngineSetupError
from service.engine.network import SHIPPED_DIRECTORY
from service.engine.scoring import Calibration, Scorer


@dataclass(frozen=True)
class Profile:
    extractor: str
    """The `Extractor.name` of the features to which it was fitted."""
    scorer: Scorer
    calibration: Calibration


def get_profile_path(config: EngineConfig) -> Path:
    return (config.profile_dir or SHIPPED_DIRECTORY) / f"{get_profile_name(config)}.profile"


def read_profile(config: EngineConfig, extractor: str) -> Profile:
    """Return the profile for `config`. Raises `EngineSetupError` unless it is valid and was fitted to `extractor`."""
    path = get_profile_path(config)
    remedy = "Make one with `evenlight train FOLDER`, and point EVENLIGHT_PROFILE_DIR at it."
    if config.profile_dir and (SHIPPED_DIRECTORY / path.name).is_file():
        remedy += " Or unset that, to use the shipped profile. No user has to enroll again."
    if not path.is_file():
        where = f"in {config.profile_dir}" if config.profile_dir else "in the package"
        raise EngineSetupError(f"There is no profile for {path.stem} {where}. {remedy}")
    try:
        profile = records.unpack_record(Profile, path.read_bytes())
    except ValueError as error:
        raise EngineSetupError(f"{path} cannot be read: {error}. {remedy}") from None
    if profile.extractor != extractor:
        raise EngineSetupError(f"{path} was fitted to another release's networks. {remedy}")
    return profile


def write_profile(config: EngineConfig, profile: Profile) -> Path:
    """Write `profile` atomically to the path for `config`, and return that path."""
    path = get_profile_path(config)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_suffix(".partial")
    temporary_path.write_bytes(records.pack_record(profile))
    return temporary_path.replace(path)
