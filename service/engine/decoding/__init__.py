"""Decoding: from an image file to upright pixels, at no higher resolution than the next stage needs.

A baseline JPEG's header bounds its cost, so it is decoded in this process. The other formats' headers do not, so they
are decoded in a child process with limits on CPU time and memory.
"""

from contextlib import suppress
from dataclasses import dataclass

from service.engine.decoding import jpeg
from service.engine.decoding.child import decode_in_child
from service.engine.decoding.formats import DecodeError
from service.engine.errors import ImageErrorCode, UnusableImageError
from service.engine.results import Pixels

MAX_PHOTO_BYTES = 64 * 2**20


@dataclass(frozen=True)
class DecodedImage:
    pixels: Pixels
    """Upright: HxWx3 BGR, or HxW grey."""
    scale: float
    """Full-size pixels per decoded pixel, 1 or more. A partial pixel at the edge counts as a whole one."""
    is_finest: bool
    """Whether decoding it again would give no more pixels, or take too long."""


def decode_image(photo: bytes, *, colour: bool, min_side: int) -> DecodedImage:
    """Return `photo` downscaled by an integer factor that keeps its shorter side at least `min_side`.

    The factor is raised to fit MAX_DECODED_PIXELS, and lowered if a second decode would be slow. Raises
    `UnusableImageError` or `DecoderProcessError`.
    """
    if len(photo) > MAX_PHOTO_BYTES:
        raise UnusableImageError(
            ImageErrorCode.IMAGE_TOO_LARGE, f"The file is over {MAX_PHOTO_BYTES >> 20} MB. Send a smaller one."
        )
    try:
        if (header := jpeg.read_header(photo)) and header.is_baseline:
            with suppress(ValueError):  # Pillow is more tolerant, and reports real corruption.
                return DecodedImage(*jpeg.decode_jpeg(photo, header, colour=colour, min_side=min_side))
        return DecodedImage(*decode_in_child(photo, colour=colour, min_side=min_side))
    except DecodeError as error:
        code, detail = error.args
    raise UnusableImageError(ImageErrorCode(code), detail)  # Unchained, or the error would keep `photo` alive.
