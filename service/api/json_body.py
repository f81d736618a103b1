"""Stream a JSON body.

Parsed whole, a body of images would take several times its size in memory and block the event loop. So each long
string is decoded as base64 while it arrives, and `json` parses the small skeleton that remains.
"""

import codecs
import json
import re
from collections.abc import AsyncIterator
from typing import Any

from service.api.base64_image import Base64Decoder
from service.api.form import MAX_TEXT_BYTES, MAX_TEXT_PART_BYTES, build_duplicate_field_error
from service.api.requests import IMAGE_FIELDS, Body
from service.errors import ErrorCode, RequestError

MAX_SKELETON_CHARACTERS = 2**20
MAX_STRINGS = 2000

_UP_TO_A_QUOTE = re.compile(r'(?:[^"\\]++|\\u.{4}|\\[^u])*+', re.DOTALL)
"""It also stops before an escape that the next chunk will complete."""


async def read_json(chunks: AsyncIterator[bytes], model: type[Body]) -> dict[str, Any]:
    """Return the fields in `chunks`, within the limits of `model`. Raises `RequestError`."""
    skeleton, decoder = _Skeleton(model), None
    try:
        async for chunk in chunks:
            decoder = decoder or codecs.getincrementaldecoder(json.detect_encoding(chunk))()
            skeleton.feed(decoder.decode(chunk))
        fields = skeleton.parse() if decoder else {}
    except (ValueError, RecursionError) as error:
        raise RequestError(ErrorCode.MALFORMED_BODY, f"The body is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise RequestError(ErrorCode.MALFORMED_BODY, "The body must be a JSON object.")
    if isinstance(images := fields.get("images"), list) and len(images) > model.max_images:
        raise model.build_limit_error()
    return fields | {name: _decode_short_images(fields[name]) for name in IMAGE_FIELDS if name in fields}


class _Skeleton:
    """The text so far, with NaN as the placeholder of each long string."""

    def __init__(self, model: type[Body]) -> None:
        self._model = model
        self._text = self._string = self._unread = ""
        self._quote_count = 0
        self._image: Base64Decoder | None = None
        self._images: list[object] = []

    def feed(self, text: str) -> None:
        text, start = self._unread + text, 0
        while run := _UP_TO_A_QUOTE.match(text, start):
            self._extend(run[0])
            start = run.end()
            if not text.startswith('"', start):
                break
            start += 1
            self._handle_quote()
        self._unread = text[start:]

    def parse(self) -> Any:
        text = self._text + '"' * (self._quote_count % 2) + self._unread
        return json.loads(text, strict=False, object_pairs_hook=_build_object, parse_constant=self._pop_image)

    def _pop_image(self, _: str) -> object:
        if not self._images:  # More constants than placeholders: the client sent one.
            raise ValueError("NaN and Infinity are not JSON values")
        return self._images.pop(0)

    def _extend(self, fragment: str) -> None:
        if self._quote_count % 2 == 0:
            self._text += fragment
        elif self._image:
            self._image.write(_unescape(fragment))
        else:
            self._string += fragment
            # An escape such as \u00e9 counts as one character, or valid `metadata` would be taken for an image.
            if (
                len(self._string) - 5 * self._string.count("\\u") > MAX_TEXT_BYTES
                or len(self._string) > MAX_TEXT_PART_BYTES
            ):
                self._image = Base64Decoder(_unescape(self._string))
        if len(self._text) > MAX_SKELETON_CHARACTERS or self._quote_count > 2 * MAX_STRINGS:
            raise self._model.build_limit_error()

    def _handle_quote(self) -> None:
        self._quote_count += 1
        if self._image:
            self._images.append(self._image.finish())
            self._text += "NaN"
        elif self._quote_count % 2 == 0:
            self._text += f'"{self._string}"'
        self._string, self._image = "", None


def _unescape(fragment: str) -> bytes:
    text: str = json.loads(f'"{fragment}"', strict=False)  # Lets through the line breaks of `base64 photo.jpg`.
    return text.encode(errors="replace")


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {}
    for name, value in pairs:
        if name in fields:
            raise build_duplicate_field_error(name)
        fields[name] = value
    return fields


def _decode_short_images(value: Any) -> Any:
    if isinstance(value, list):
        return [item if isinstance(item, list) else _decode_short_images(item) for item in value]
    return Base64Decoder(value.encode(errors="replace")).finish() if isinstance(value, str) else value
