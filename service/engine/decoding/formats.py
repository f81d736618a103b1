"""Decode any supported format with Pillow, within limits on CPU time and memory.

This file is also the decoder process's entry point. It imports nothing from the engine, so that it starts quickly.
"""

import io
import math
import pickle
import re
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

MAX_PIXELS = 210_000_000
"""Above a 200-megapixel phone photo. Only a baseline JPEG, which shrinks as it is read, may be this large."""
MAX_UNSCALED_PIXELS = 65_000_000
"""Above a 64-megapixel phone photo. Most other files take 4 bytes of memory a pixel."""
FORMATS = {
    "JPEG": MAX_PIXELS,
    **dict.fromkeys(("PNG", "BMP", "GIF", "PPM", "TIFF"), MAX_UNSCALED_PIXELS),
    **dict.fromkeys(("WEBP", "AVIF"), 17_000_000),  # Up to 17 bytes a pixel.
}
"""Each allowed format's pixel limit. Pillow has dozens more, and one of them runs Ghostscript."""
MAX_SLOW_PIXELS = 2_100_000
"""The limit for the rare encodings that Pillow reads in pure Python, such as run-length BMP and PGM as text."""
MAX_DECODED_PIXELS = 17_000_000
MAX_ASPECT = 20
MAX_SECONDS = 2.8
"""CPU time, so that the outcome does not depend on the machine's load."""
MAX_MEMORY_BYTES = 384 * 2**20
MAX_BUFFER_BYTES = MAX_MEMORY_BYTES - 64 * 2**20
"""What the interpreter leaves for a codec. libjpeg and libde265 report a failed allocation as corrupt data."""
MIN_UNSCALED_SIDE = 1000
"""Formats without scaled decoding keep this shorter side, just under a third of a 12-megapixel photo's."""
MAX_DECODES = 3
"""How often face detection may decode one photo. Together they must fit in MAX_SECONDS."""
BAND_PIXELS = 2**19
THREADS = 2
"""For HEIC and AVIF. Each keeps a stack, which counts against the memory."""
END_OF_JPEG = b"\xff\xd9"

_FORMAT_HINT = "Send a complete JPEG, PNG, HEIC, AVIF, WebP, BMP, TIFF, GIF or PGM photo."
_EXIF_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""The inverse of each EXIF orientation. `ImageOps.exif_transpose` also rewrites metadata, and fails on invalid tags."""
_WHITE_LEVELS = (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
"""Sensors' ranges. Cameras save all of them in 16-bit files, mostly without saying which."""

Request = tuple[bytes, bool, int]
"""The file, `colour` and `min_side`."""
Decoded = tuple[NDArray[np.uint8], int, bool]
"""The fields of a `DecodedImage`."""
Response = Decoded | tuple[str, str]
"""The image, or an error's code and detail."""


class DecodeError(Exception):
    """Its arguments are an `ImageErrorCode`'s value and a detail."""


def build_damage_error() -> DecodeError:
    return DecodeError("unreadable_image", f"The file is damaged or cut short. {_FORMAT_HINT}")


def build_resource_error() -> DecodeError:
    return DecodeError("image_too_large", "The file takes too much time or memory to read. Send a smaller JPEG.")


def check_size(width: int, height: int, limit: int) -> None:
    """Raise `DecodeError` if `width` by `height` exceeds `limit` pixels or MAX_ASPECT."""
    if width * height > limit:
        raise DecodeError("image_too_large", f"The photo is over {limit // 10**6} megapixels. Send a smaller one.")
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise DecodeError("image_too_large", f"One side of the photo is over {MAX_ASPECT} times the other. Crop it.")


def get_reduction_range(width: int, height: int, min_side: int) -> tuple[int, int]:
    """Return the minimum and maximum downscaling factors for `width` by `height`. The minimum overrides `min_side`."""
    min_factor = math.ceil(math.sqrt(width * height / MAX_DECODED_PIXELS)) or 1
    return min_factor, max(min_factor, min(width, height) // min_side)


def _read_image(photo: bytes, colour: bool, min_side: int) -> Decoded:
    mode, started = "RGB" if colour else "L", time.process_time()
    try:
        image, scale = _read_with_pillow(photo, mode, min_side)
    except UnidentifiedImageError:
        image, scale = _read_heif(photo, mode, min_side)
    pixels = np.frombuffer(image.tobytes("raw", "BGR" if colour else "L"), np.uint8)
    is_slow = time.process_time() - started > MAX_SECONDS / MAX_DECODES
    is_finest = scale <= get_reduction_range(image.width * scale, image.height * scale, min_side)[0]
    return pixels.reshape(image.height, image.width, *[3] * colour), scale, is_slow or is_finest


def _read_with_pillow(photo: bytes, mode: str, min_side: int) -> tuple[Image.Image, int]:
    if photo.startswith(b"\xff\xd8") and not photo.endswith(END_OF_JPEG):
        with suppress(ValueError):  # Only a file with complete pixel data gets an end marker.
            simplejpeg.decode_jpeg(photo + END_OF_JPEG, "GRAY", min_height=1, min_width=1)
            photo += END_OF_JPEG
    elif photo[8:12] == b"WEBP":
        check_size(*_read_webp_size(photo), FORMATS["WEBP"])
    image, draft_scale = Image.open(io.BytesIO(photo), formats=list(FORMATS)), 1
    check_size(*image.size, _get_pixel_limit(image))
    if image.format in ("JPEG", "MPO"):
        if image.info.get("progressive") and 2 * len(image.mode) * math.prod(image.size) > MAX_BUFFER_BYTES:
            raise build_resource_error()  # Every channel's 16-bit coefficients are held until the last scan.
        full_width, factor = image.width, get_reduction_range(*image.size, min_side)[1]
        if draft := image.draft(mode, (image.width // factor, image.height // factor)):
            draft_scale = round(full_width / draft[1][2])
    elif image.mode == "I" and image.tile[0].codec_name == "ppm":
        # Pillow would rescale a 10- or 12-bit PGM pixel by pixel in Python. `_to_opaque_8bit` does it at once.
        image.tile = [image.tile[0]._replace(codec_name="raw", args="I;16B")]
    image.load()
    transpose = _get_exif_transpose(
        image
    )  # After loading, because the TIFF reader transposes the image itself and drops the tag.
    reduced, factor = _downscale_image(
        image.size, lambda top, end: image.crop((0, top, image.width, end)), mode, min_side
    )
    return reduced if transpose is None else reduced.transpose(transpose), draft_scale * factor


def _read_webp_size(photo: bytes) -> tuple[int, int]:
    """Pillow allocates a WebP's canvas before it reports the size, and reports a failed allocation as corruption."""
    kind = photo[12:16]
    start, bits, spacing, bias = {b"VP8X": (24, 24, 24, 1), b"VP8L": (21, 14, 14, 1)}.get(kind, (26, 14, 16, 0))
    sides = int.from_bytes(photo[start : start + 6], "little")
    return sides % 2**bits + bias, (sides >> spacing) % 2**bits + bias


def _read_heif(photo: bytes, mode: str, min_side: int) -> tuple[Image.Image, int]:
    """Pillow would hold a second copy. Thumbnails are never used, since one need not show the same face."""
    import pillow_heif

    if not pillow_heif.is_supported(photo):
        raise DecodeError("unreadable_image", f"The file is not a readable photo. {_FORMAT_HINT}")
    pillow_heif.options.DECODE_THREADS = THREADS
    image = pillow_heif.open_heif(photo, remove_stride=False)
    check_size(image.size[0], image.size[1], MAX_UNSCALED_PIXELS)
    samples_per_pixel = {444: 3, 422: 2, 420: 1.5}.get(image.info.get("chroma"), 1)
    plane_bytes = math.prod(image.size) * samples_per_pixel * math.ceil(image.info["bit_depth"] / 8)
    if 2 * plane_bytes > MAX_BUFFER_BYTES:  # libheif copies the codec's planes.
        raise build_resource_error()
    rows, stride = memoryview(image.data), image.stride

    def read_band(top: int, end: int) -> Image.Image:
        return Image.frombytes(image.mode, (image.size[0], end - top), rows[top * stride :], "raw", image.mode, stride)

    return _downscale_image(image.size, read_band, mode, min_side)


def _get_pixel_limit(image: ImageFile.ImageFile) -> int:
    is_slow = image.tile and image.tile[0].codec_name in Image.DECODERS
    if is_slow and (image.mode, image.tile[0].codec_name) != ("I", "ppm"):
        return MAX_SLOW_PIXELS
    return FORMATS.get(str(image.format), MAX_PIXELS)  # A multi-picture JPEG's format is MPO.


def _get_exif_transpose(image: Image.Image) -> Image.Transpose | None:
    try:
        return _EXIF_TRANSPOSES.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Viewers show a photo with damaged metadata as it is stored.
        return None


def _downscale_image(
    size: tuple[int, int], read_band: Callable[[int, int], Image.Image], mode: str, min_side: int
) -> tuple[Image.Image, int]:
    """Return the image and its factor. It is converted in bands of rows, so that no step copies all of it."""
    width, height = size
    factor = get_reduction_range(width, height, max(min_side, MIN_UNSCALED_SIDE))[1]
    step = math.ceil(BAND_PIXELS / width / factor) * factor
    rows = [(top, min(top + step, height)) for top in range(0, height, step)]
    sample_rows = (read_band(row, row + 1) for row in range(0, height, math.ceil(height / 256)))
    white_level = _estimate_white_level(list(sample_rows)) if _is_high_depth(read_band(0, 1)) else 0
    reduced = Image.new(mode, (math.ceil(width / factor), math.ceil(height / factor)))
    for top, end in rows:
        reduced.paste(_to_opaque_8bit(read_band(top, end), mode, white_level).reduce(factor), (0, top // factor))
    return reduced, factor


def _is_high_depth(image: Image.Image) -> bool:
    return image.mode.startswith("I") or image.mode == "F"


def _to_float_levels(image: Image.Image) -> NDArray[np.float32]:
    return np.nan_to_num(np.array(image, np.float32), copy=False, posinf=0, neginf=0)


def _estimate_white_level(rows: list[Image.Image]) -> float:
    """Return the smallest sensor range that holds the grey levels of `rows`, ignoring hot pixels."""
    peak = float(np.quantile([_to_float_levels(row) for row in rows], 0.999))
    # Floating-point photos run from 0 to 1, and their highlights a little past it.
    return 1 if rows[0].mode == "F" and peak < 4 else next((level for level in _WHITE_LEVELS if level >= peak), peak)


def _to_opaque_8bit(image: Image.Image, mode: str, white_level: float) -> Image.Image:
    """Return `image` as opaque 8-bit `mode`, which is L or RGB."""
    if white_level:  # Pillow's own conversion would clip the levels at 255.
        image = Image.fromarray((_to_float_levels(image) * (255 / white_level)).clip(0, 255).round().astype(np.uint8))
    elif image.has_transparency_data:
        # Colours under transparent pixels are invisible to people, so they must not be scored.
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size, "grey")
        image.paste(layer, mask=layer)
    elif image.mode == "LAB":
        image = image.convert("RGB")
    return image if image.mode == mode else image.convert(mode)


def _handle_request(request: Request) -> Response:
    try:
        return _read_image(*request)
    except DecodeError as error:
        return error.args
    except Exception as error:  # The decoders raise unrelated types: out of memory, libheif's is RuntimeError.
        is_out_of_memory = isinstance(error, MemoryError) or re.search(
            "(?i)out of memory|memory allocation", str(error)
        )
        return (build_resource_error() if is_out_of_memory else build_damage_error()).args


def _serve_requests() -> None:
    """Serve until the parent closes the pipe. SIGPROF kills this process if a request exceeds MAX_SECONDS."""
    from PIL import AvifImagePlugin

    Image.MAX_IMAGE_PIXELS, AvifImagePlugin.DEFAULT_MAX_THREADS = None, THREADS
    # These reach the whole process group, while the parent still has requests to finish.
    for signal_number in signal.Signals:
        if signal_number.name in ("SIGHUP", "SIGINT", "SIGTERM"):
            signal.signal(signal_number, signal.SIG_IGN)
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # The limit is lower already.
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    with suppress(EOFError):
        while True:
            if sys.platform != "win32":
                signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS)
            pickle.dump(_handle_request(pickle.load(sys.stdin.buffer)), sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
            sys.stdout.flush()


if __name__ == "__main__":
    _serve_requests()
