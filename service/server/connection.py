"""Bound the resources that a connection can use before authentication.

uvicorn's h11 protocol limits headers and ignores upgrades itself, but is slower than httptools. Neither has a header
timeout or evicts idle connections. tests/server/test_connections.py covers each uvicorn internal used here.
"""

import asyncio
import sys
from collections.abc import Callable
from typing import Any, ClassVar, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEADER_BYTES = 32 * 2**10
MAX_HEADERS = 100
MAX_PIPELINED = 32
FIRST_REQUEST_TIMEOUT_SECONDS = 15
KEEP_ALIVE_SECONDS = 75
"""Longer than a proxy's usual 60, so that the proxy is the one to close an idle connection."""
MAX_DISCARDED_BYTES = 256 * 2**20
"""Of a body that was answered early. Twice the largest valid body, so that a 413 can arrive too."""
SHUTDOWN_LINGER_SECONDS = 1
MAX_CONNECTIONS = 2048
RESERVED_DESCRIPTORS = 128
"""For the database and files, and for connections that arrive while others are being closed."""


def raise_connection_limit() -> int:
    """Raise RLIMIT_NOFILE as far as needed and permitted, and return the number of connections that it allows."""
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    required = MAX_CONNECTIONS + RESERVED_DESCRIPTORS
    if 0 <= soft_limit < required:
        soft_limit = min(required, hard_limit) if hard_limit >= 0 else required
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft_limit, hard_limit))
        return max(soft_limit - RESERVED_DESCRIPTORS, soft_limit // 2)
    return MAX_CONNECTIONS


class _TransportProxy:
    """Forwards to `transport`, but for `close`, which is replaced."""

    def __init__(self, transport: asyncio.Transport, close: Callable[[], None]) -> None:
        self._transport, self.close = transport, close

    def write(self, data: bytes) -> None:
        """Drop `data` after a disconnect, of which uvicorn notifies only the last of several pipelined requests."""
        if not self._transport.is_closing():
            self._transport.write(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class Connection(HttpToolsProtocol):
    limit: ClassVar[int] = MAX_CONNECTIONS
    _idle_timers: ClassVar[dict[Connection, asyncio.TimerHandle]] = {}
    """Connections that are waiting for their client, oldest first. They are evicted when `limit` is reached."""
    _header_bytes_left = MAX_HEADER_BYTES
    _body_bytes_left = 0
    """Bytes known to belong to the body, which the header limit does not apply to."""
    _is_body_pending = False
    _is_lingering = False
    _discarded_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._raw_transport = transport
        super().connection_made(cast(asyncio.Transport, _TransportProxy(transport, self._close_or_linger)))
        self._start_idle_timer(FIRST_REQUEST_TIMEOUT_SECONDS)
        if len(self.connections) > self.limit:
            next(iter(self._idle_timers))._abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_idle_timer()
        super().connection_lost(exc)
        del self.transport.close  # Breaks the reference cycle through the proxy.

    def shutdown(self) -> None:
        super().shutdown()
        if self._is_lingering:
            self._start_idle_timer(SHUTDOWN_LINGER_SECONDS)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._start_idle_timer(KEEP_ALIVE_SECONDS)

    def resume_writing(self) -> None:
        super().resume_writing()
        if not self.cycle.response_complete:
            self._cancel_idle_timer()

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        if self._is_body_pending and self.cycle.response_complete:
            self._discarded_bytes += len(data)
            if self._discarded_bytes > MAX_DISCARDED_BYTES:
                self._abort()
        if self._is_lingering:
            return
        unread = memoryview(data)
        try:
            while unread:
                size = max(self._header_bytes_left, self._body_bytes_left)
                chunk, unread = unread[:size], unread[size:]
                self._header_bytes_left -= len(chunk)
                try:
                    self.parser.feed_data(chunk)
                except httptools.HttpParserUpgrade as upgrade:
                    unread = memoryview(self._decline_upgrade() + chunk[upgrade.args[0] :] + unread)
                self._check_headers()
        except httptools.HttpParserError:
            self.send_400_response(
                f"Send valid HTTP/1.1, with at most {MAX_HEADERS} headers in {MAX_HEADER_BYTES} bytes."
            )

    def on_headers_complete(self) -> None:
        if len(self.pipeline) >= MAX_PIPELINED or self.parser.get_method() == b"CONNECT":
            raise httptools.HttpParserError
        self._header_bytes_left = MAX_HEADER_BYTES
        self._check_headers()
        if not self.parser.should_upgrade():
            if not self.flow.write_paused:
                self._cancel_idle_timer()
            self._body_bytes_left = int(dict(self.headers).get(b"content-length", 0))
            super().on_headers_complete()
            self._is_body_pending, self._discarded_bytes = True, 0

    def on_body(self, body: bytes) -> None:
        self._header_bytes_left = MAX_HEADER_BYTES  # Trailers are headers too.
        self._body_bytes_left -= len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._is_body_pending = False
            super().on_message_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._start_idle_timer(KEEP_ALIVE_SECONDS)
        super().on_response_complete()

    def _close_or_linger(self) -> None:
        """Close, or half-close if the response came before the end of the body (RFC 9112, section 9.6).

        Closing with unread data sends a TCP reset, which can destroy the response before the client reads it. The rest
        of the body is discarded until the client closes, the idle timer expires or `MAX_DISCARDED_BYTES` is reached.
        """
        if self._is_body_pending and self.cycle.response_complete and not self._raw_transport.is_closing():
            self._is_lingering = True
            self._raw_transport.write_eof()
            self.flow.resume_reading()
        else:
            self._raw_transport.close()

    def _check_headers(self) -> None:
        if not self._header_bytes_left or len(self.headers or ()) > MAX_HEADERS:
            raise httptools.HttpParserError

    def _decline_upgrade(self) -> bytes:
        """Reset the parser and return the request head without `Upgrade`, which would make it skip the body."""
        start = b"%s %s HTTP/%s\r\n" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        self.parser = httptools.HttpRequestParser(self)
        return start + b"".join(b"%s:%s\r\n" % header for header in self.headers if header[0] != b"upgrade") + b"\r\n"

    def _start_idle_timer(self, timeout_seconds: float) -> None:
        self._cancel_idle_timer()
        self._idle_timers[self] = self.loop.call_later(timeout_seconds, self._abort)

    def _cancel_idle_timer(self) -> None:
        if timer := self._idle_timers.pop(self, None):
            timer.cancel()

    def _abort(self) -> None:
        self._cancel_idle_timer()
        self.transport.abort()
