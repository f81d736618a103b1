"""The operator's settings, read from `EVENLIGHT_*` environment variables."""

import base64
import difflib
import logging
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, HttpUrl, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from service.choices import MAX_FAR, MIN_FAR, EngineName
from service.errors import SetupError
from service.logs import log_event

if TYPE_CHECKING:
    from service.engine import EngineConfig

PREFIX = "EVENLIGHT_"
ENCRYPTION_KEY_BYTES = 32
METRICS_DIRECTORY_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

_NOT_A_SETTING = re.compile(r"URL=|(\w+_)?(SERVICE_(HOST|PORT)|PORT_\d+_(TCP|UDP|SCTP)|PORT=\w+://|NAME=/|ENV_)")
"""The clients' address, and what Kubernetes or a Docker link sets for a service whose name starts with ours."""


def _split_commas(value: object) -> object:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def decode_encryption_key(text: str) -> bytes:
    """Return the key that `text` encodes in base64. Raises `ValueError`."""
    with suppress(ValueError):
        if len(key := base64.urlsafe_b64decode(text)) == ENCRYPTION_KEY_BYTES:
            return key
    raise ValueError("must be 32 random bytes in base64, as from `openssl rand -base64 32`")


def _check_encryption_key(key: SecretStr) -> SecretStr:
    decode_encryption_key(key.get_secret_value())
    return key


def _check_api_key(key: SecretStr) -> SecretStr:
    if not all("!" <= character <= "~" for character in key.get_secret_value()):
        raise ValueError("must be ASCII without spaces, because it travels in a header")
    return key


Far = Annotated[float, Field(ge=MIN_FAR, le=MAX_FAR)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Eyes = tuple[Fraction, Fraction, Fraction, Fraction]
Directory = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
EncryptionKey = Annotated[SecretStr, AfterValidator(_check_encryption_key)]


class Settings(BaseSettings):
    """Every setting. docs/configuration.md describes them."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    data_dir: Directory = Field(default_factory=lambda: user_data_path("evenlight", appauthor=False))
    database_url: SecretStr | None = None
    engine: EngineName = "builtin"
    normalization: str | None = None
    model_dir: Directory | None = None
    profile_dir: Directory | None = None
    eyes: Annotated[Eyes | None, NoDecode, BeforeValidator(_split_commas)] = None
    target_far: Far = 0.001
    api_key: Annotated[SecretStr, AfterValidator(_check_api_key)] | None = None
    encryption_key: EncryptionKey | None = None
    old_encryption_keys: Annotated[tuple[EncryptionKey, ...], NoDecode, BeforeValidator(_split_commas)] = ()
    lockout_after: int = Field(default=5, ge=1, le=100_000_000)
    slow_key_after: int = Field(default=20, ge=1, le=100_000_000)
    max_replay_rate: float = Field(default=0.005, ge=0.0001, le=0.2)
    public_url: HttpUrl | None = None
    audit_days: int = Field(default=90, ge=1, le=36_500)
    queue_size: int = Field(default=64, ge=1)
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    @field_validator("eyes")
    @classmethod
    def _check_eyes(cls, eyes: Eyes | None) -> Eyes | None:
        if eyes is not None and eyes[0] >= eyes[2]:
            raise ValueError("the first eye must lie to the left of the second")
        return eyes

    def build_engine_config(self) -> EngineConfig:
        """Return the engine's configuration. Raises `SetupError` for an unknown `normalization`."""
        # Imported here so that commands which process no images do not load OpenCV.
        from service.engine import DEFAULT_NORMALIZATION, NORMALIZATIONS, EngineConfig

        normalization = self.normalization or DEFAULT_NORMALIZATION
        if normalization not in NORMALIZATIONS:
            raise SetupError(f"{PREFIX}NORMALIZATION: must be one of {', '.join(NORMALIZATIONS)}")
        return EngineConfig(
            name=self.engine,
            normalization=normalization,
            model_dir=self.model_dir or self.data_dir / "models",
            eyes=self.eyes,
            profile_dir=self.profile_dir,
        )


def load_settings(**overrides: Any) -> Settings:
    """Read the environment, with `overrides` that are not None taking precedence. Raises `SetupError`."""
    _check_variable_names()
    try:
        return Settings(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        # The rejected value stays out of the message: it may be a secret.
        messages = (f"{PREFIX}{str(item['loc'][0]).upper()}: {item['msg']}" for item in error.errors())
        raise SetupError("\n".join(dict.fromkeys(messages)).replace("Value error, ", "")) from None


def _check_variable_names() -> None:
    """Raise for a misspelled setting. A variable that resembles none may be the operator's own, and is logged."""
    known = [name.upper() for name in Settings.model_fields]
    for variable, value in os.environ.items():
        if not variable.upper().startswith(PREFIX) or not value:
            continue
        name = variable.upper().removeprefix(PREFIX)
        if name in known or _NOT_A_SETTING.match(f"{name}={value}"):
            continue
        if suggestions := difflib.get_close_matches(name, known) or [setting for setting in known if name in setting]:
            raise SetupError(f"{variable}: There is no such setting. Did you mean {PREFIX}{suggestions[0]}?")
        log_event(logging.WARNING, "unknown_variable", name=variable)
