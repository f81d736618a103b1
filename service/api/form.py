"""Stream multipart/form-data, and reject it as soon as it exceeds a limit.

Starlette's own reader would spool photos to the disk.
"""

import io
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from multipart import MultipartError, MultipartSegment, PushMultipartParser

from service.api.base64_image import INVALID, Base64Decoder
from service.api.requests import IMAGE_FIELDS, Body
from service.engine import MAX_PHOTO_BYTES, ImageErrorCode
from service.errors import ErrorCode, RequestError
from service.usecases.images import Upload, format_image_label

MAX_OTHER_PARTS = 16
MAX_TEXT_BYTES = 4096
"""More than any text field can hold, not counting the escapes and indentation of `metadata`."""
MAX_TEXT_PART_BYTES = 8 * MAX_TEXT_BYTES

_LIST_ITEM = re.compile(r"(?<=^images)\[\d*\]$")
"""axios, jQuery and PHP name a list's files `images[]` or `images[0]`."""


async def read_form(chunks: AsyncIterator[bytes], boundary: str, model: type[Body]) -> dict[str, Any]:
    """Return the fields in `chunks`, within the limits of `model`. Raises `RequestError`."""
    form = _FormBuilder(model)
    try:
        with PushMultipartParser(boundary, header_charset="latin-1") as parser:
            async for chunk in chunks:
                for event in parser.parse(chunk):
                    form.handle_event(event)
    except MultipartError as error:
        raise RequestError(ErrorCode.MALFORMED_BODY, f"The multipart body is not valid: {error}.") from None
    return form.fields


def build_duplicate_field_error(name: str) -> RequestError:
    return RequestError(ErrorCode.INVALID_REQUEST, f"{name[:40]}: Send this field only once.")


class _FormBuilder:
    """Collects a multipart parser's events into fields."""

    def __init__(self, model: type[Body]) -> None:
        self.fields: dict[str, Any] = {}
        self._model = model
        self._part_count = 0

    def handle_event(self, event: MultipartSegment | bytes | bytearray | None) -> None:
        if isinstance(event, MultipartSegment):
            self._begin_part(event)
        elif event:
            self._file.write(event)
            if self._file.tell() > MAX_PHOTO_BYTES:
                index = len(self.fields.get("images", ()))
                detail = f"{format_image_label(index, self._filename)}: The file is over {MAX_PHOTO_BYTES >> 20} MB."
                raise RequestError(ImageErrorCode.IMAGE_TOO_LARGE, detail, image_index=index)
        elif self._file.tell() or self._filename:  # A browser's form also sends the fields that were left blank.
            self._add_field(self._parse_value(self._file.getvalue()))

    def _begin_part(self, segment: MultipartSegment) -> None:
        self._part_count += 1
        if self._part_count > self._model.max_images + MAX_OTHER_PARTS:
            raise self._model.build_limit_error()
        self._name, self._file = _LIST_ITEM.sub("", segment.name or ""), io.BytesIO()
        # Headers are read as Latin-1, which never fails, so that a badly encoded filename does not fail the upload.
        self._filename = segment.filename and segment.filename.encode("latin-1", "replace").decode(errors="replace")

    def _parse_value(self, data: bytes) -> object:
        if self._name in IMAGE_FIELDS:
            is_text = self._filename is None and data.isascii()
            return Base64Decoder(data).finish() if is_text else Upload(data, self._filename)
        if len(data) <= MAX_TEXT_PART_BYTES:
            with suppress(UnicodeDecodeError):
                return data.decode()
        return INVALID

    def _add_field(self, value: object) -> None:
        if self._name == "images":
            self.fields.setdefault("images", []).append(value)
            if len(self.fields["images"]) > self._model.max_images:
                raise self._model.build_limit_error()
        elif self._name in self.fields:
            raise build_duplicate_field_error(self._name)
        else:
            self.fields[self._name] = value
