"""Decode an image sent as base64: bare, wrapped or in a data URI, in either alphabet, with or without padding."""

import binascii
import io
import re

from service.usecases.images import Upload

INVALID = object()
"""A sentinel that no field accepts, so that validation names the field."""

_DATA_URI = re.compile(rb"\s*data:[^,]*,")
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_IGNORED = b" \t\r\n="


class Base64Decoder:
    """An incremental decoder. `first_chunk` must extend past a data URI's comma."""

    def __init__(self, first_chunk: bytes) -> None:
        self._file = io.BytesIO()
        self._remainder = b""
        self._valid = True
        self.write(first_chunk[prefix.end() :] if (prefix := _DATA_URI.match(first_chunk)) else first_chunk)

    def write(self, text: bytes) -> None:
        digits = self._remainder + text.translate(_FROM_URL_SAFE, _IGNORED)
        aligned_length = len(digits) - len(digits) % 4
        self._decode(memoryview(digits)[:aligned_length])
        self._remainder = digits[aligned_length:]

    def finish(self) -> Upload | object:
        """Return the decoded image, or `INVALID` if the text was not base64."""
        self._decode(self._remainder + b"=" * (-len(self._remainder) % 4))
        return Upload(self._file.getvalue()) if self._valid else INVALID

    def _decode(self, digits: bytes | memoryview) -> None:
        try:
            self._file.write(binascii.a2b_base64(digits, strict_mode=True))
        except binascii.Error:
            self._valid = False
