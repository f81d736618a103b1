"""Read a request's body within its limits. Photos stay in memory and never touch the disk."""

import asyncio
import time
from collections.abc import AsyncIterator

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from multipart import parse_options_header
from pydantic import ValidationError

from service.api.form import read_form
from service.api.json_body import read_json
from service.api.requests import Body
from service.api.runtime import get_runtime
from service.api.state import get_caller, get_state
from service.errors import ErrorCode, RequestError

MAX_BODY_BYTES = 128 * 2**20
STALL_SECONDS = 30
STALL_BYTES = 64 * 2**10
"""An upload times out unless it delivers this many bytes every `STALL_SECONDS`."""
REAUTHORIZE_SECONDS = 1


async def read_body[Parsed: Body](request: Request, model: type[Parsed]) -> Parsed:
    """Stream the body of `request`, and validate it as `model`. Raises `RequestError` or `RequestValidationError`."""
    max_bytes = model.max_bytes or MAX_BODY_BYTES
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise _build_size_error(max_bytes)
    if model.max_images:
        get_runtime(request).engine_scheduler.check_capacity()
    media_type, options = parse_options_header(request.headers.get("content-type", ""))
    chunks = _BodyStream(request, max_bytes)
    if media_type == "multipart/form-data":
        fields = await read_form(chunks, options.get("boundary", ""), model)
    elif media_type == "application/json":
        fields = await read_json(chunks, model)
    elif await anext(chunks, None) is None:
        fields = {}
    else:
        detail = "Send multipart/form-data (curl -F), or JSON with the header `Content-Type: application/json`."
        raise RequestError(ErrorCode.UNSUPPORTED_MEDIA_TYPE, detail)
    _watch_for_disconnect(request)
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise RequestValidationError(error.errors(include_input=False)) from None


class _BodyStream(AsyncIterator[bytes]):
    """A body's chunks. They count against the tenant's upload budget until the request ends."""

    def __init__(self, request: Request, max_bytes: int) -> None:
        self._request, self._state, self._max_bytes = request, get_state(request), max_bytes
        self._budget, self._tenant = get_runtime(request).upload_budget, get_caller(request).key.tenant
        self._size, self._has_more = 0, True
        self._authorized_at = self._progressed_at = time.monotonic()
        self._state.cleanup.callback(lambda: self._budget.release(self._tenant, self._size))

    async def __anext__(self) -> bytes:
        while self._has_more:
            if chunk := await self._receive():
                self._count_bytes(len(chunk))
                return chunk
        raise StopAsyncIteration

    async def _receive(self) -> bytes:
        try:
            async with asyncio.timeout(self._progressed_at + STALL_SECONDS - time.monotonic()):
                message = await self._request.receive()
        except TimeoutError:
            detail = f"Under {STALL_BYTES >> 10} kB came in {STALL_SECONDS} seconds. Send it again."
            raise RequestError(ErrorCode.UPLOAD_STALLED, detail) from None
        if message["type"] == "http.disconnect":
            raise RequestError(ErrorCode.UPLOAD_STALLED, "The connection closed before the body was complete.")
        if (now := time.monotonic()) > self._authorized_at + REAUTHORIZE_SECONDS and self._state.reauthenticate:
            self._authorized_at = now
            await self._state.reauthenticate()
        self._has_more = message.get("more_body", False)
        return bytes(message.get("body", b""))

    def _count_bytes(self, size: int) -> None:
        if self._size + size > self._max_bytes:
            raise _build_size_error(self._max_bytes)
        self._budget.acquire(self._tenant, size)
        if self._size % STALL_BYTES + size >= STALL_BYTES:
            self._progressed_at = time.monotonic()
        self._size += size


def _watch_for_disconnect(request: Request) -> None:
    """After the body, the only ASGI message left is `http.disconnect`."""
    state, message = get_state(request), asyncio.ensure_future(request.receive())
    state.is_abandoned = message.done
    state.cleanup.callback(message.cancel)


def _build_size_error(max_bytes: int) -> RequestError:
    return RequestError(ErrorCode.BODY_TOO_LARGE, f"The body is over {max_bytes >> 20} MB. Send less at a time.")
