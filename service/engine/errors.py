"""The engine's exceptions and error codes."""

from enum import StrEnum, auto


class ImageErrorCode(StrEnum):
    """Why a photo cannot be used. The values are public API."""

    UNREADABLE_IMAGE = auto()
    IMAGE_TOO_LARGE = auto()
    NO_FACE = auto()
    MULTIPLE_FACES = auto()
    FACE_TOO_SMALL = auto()
    FACE_COVERED = auto()
    TOO_DARK = auto()
    TOO_BRIGHT = auto()
    TOO_BLURRED = auto()
    IMAGE_DISTORTED = auto()
    NEAR_MISS = auto()
    DIFFERENT_PERSON = auto()
    DIFFERENT_PEOPLE = auto()


class UnusableImageError(Exception):
    """A photo cannot be scored or stored. `detail` tells the person at the camera what to do."""

    def __init__(self, code: ImageErrorCode, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class DecoderProcessError(Exception):
    """The decoder process was killed or crashed: a server fault, which says nothing about the photo."""


class EngineSetupError(Exception):
    """The engine cannot start. The message tells the operator what to do."""


class TemplateMismatchError(Exception):
    """A template's `model_id` differs from that of the engine asked to score it."""
