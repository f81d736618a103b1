"""The fast path for baseline JPEGs, directly through libjpeg-turbo.

Pillow adds overhead to every frame, and crafted metadata can make it allocate any amount of memory.
"""

import math
import struct
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg

from service.engine.decoding.formats import (
    END_OF_JPEG,
    MAX_PIXELS,
    Decoded,
    DecodeError,
    check_size,
    get_reduction_range,
)
from service.engine.results import Pixels

MAX_MULTI_SCAN_PIXELS = 50_000_000
"""Such a file's coefficients are all held in memory, at up to 6 bytes a pixel."""
MAX_SCANS = 64
"""Each is a pass over all the pixels. Encoders write about ten."""
MAX_SEGMENTS = 2000

_SEQUENTIAL, _PROGRESSIVE, _SCAN, _EXIF = (0xC0, 0xC1), 0xC2, 0xDA, 0xE1
_ORIENTATION_TAG = 0x0112


class Header(NamedTuple):
    width: int
    height: int
    orientation: int
    is_baseline: bool
    """Grey or three colours, in one scan."""


def read_header(photo: bytes) -> Header | None:
    """Return the header of `photo`, or None unless it is a common kind of JPEG. Raises `DecodeError` past a limit."""
    kind, orientation = None, None
    try:
        for marker, start, end in _iterate_segments(photo):
            if marker in (*_SEQUENTIAL, _PROGRESSIVE):
                kind, (height, width, components) = marker, struct.unpack_from(">xHHB", photo, start)
            elif marker == _EXIF and orientation is None and photo.startswith(b"Exif\0\0", start):
                orientation = _read_orientation(photo[start + 6 : end])
            elif marker == _SCAN and kind:
                is_single_scan = kind in _SEQUENTIAL and photo[start] == components
                check_size(width, height, MAX_PIXELS if is_single_scan else MAX_MULTI_SCAN_PIXELS)
                if not is_single_scan and photo.count(b"\xff\xda", end, photo.find(END_OF_JPEG, end)) >= MAX_SCANS:
                    raise DecodeError("image_too_large", f"The JPEG has over {MAX_SCANS} scans. Save it again.")
                return Header(width, height, orientation or 1, is_single_scan and components in (1, 3))
    except struct.error, IndexError:
        pass
    return None


def decode_jpeg(photo: bytes, header: Header, *, colour: bool, min_side: int) -> Decoded:
    """Decode `photo` as `decode_image` does. Raises ValueError for any defect but a missing end marker."""
    min_factor, max_factor = get_reduction_range(header.width, header.height, min_side)
    scale = max(factor for factor in (1, 2, 4, 8) if factor <= max_factor or factor < 2 * min_factor)
    pixels = simplejpeg.decode_jpeg(
        photo if photo.endswith(END_OF_JPEG) else photo + END_OF_JPEG,
        "BGR" if colour else "GRAY",
        min_height=math.ceil(header.height / scale),
        min_width=math.ceil(header.width / scale),
    )
    return _apply_orientation(pixels if colour else pixels[..., 0], header.orientation), scale, scale < 2 * min_factor


def _iterate_segments(photo: bytes) -> Iterator[tuple[int, int, int]]:
    """Yield each segment's marker, and the start and end offsets of its contents."""
    position = 2
    for _ in range(MAX_SEGMENTS if photo.startswith(b"\xff\xd8") else 0):
        prefix, marker, size = struct.unpack_from(">BBH", photo, position)
        if prefix != 0xFF or not 0xC0 <= marker < 0xFF or 0xD0 <= marker <= 0xD9:  # Those have no size.
            return
        yield marker, position + 4, position + 2 + size
        position += 2 + size


def _read_orientation(exif: bytes) -> int:
    """Return the orientation in `exif`, or 1 if it is invalid, as image viewers assume."""
    order = "<" if exif.startswith(b"II") else ">"
    try:
        [directory] = struct.unpack_from(f"{order}I", exif, 4)
        [count] = struct.unpack_from(f"{order}H", exif, directory)
        for index in range(count):
            tag, kind, short = struct.unpack_from(f"{order}HH4xH", exif, entry := directory + 2 + 12 * index)
            if tag == _ORIENTATION_TAG:
                return int(short if kind == 3 else struct.unpack_from(f"{order}I", exif, entry + 8)[0])
    except struct.error:
        pass
    return 1


def _apply_orientation(pixels: Pixels, orientation: int) -> Pixels:
    if 5 <= orientation <= 8:
        pixels = np.asarray(cv2.transpose(pixels))
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return pixels if flip is None else np.asarray(cv2.flip(pixels, flip))
