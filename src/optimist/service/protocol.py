"""Uvicorn's httptools protocol, with the two limits that it lacks: header size and request time."""

import asyncio
from typing import override

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from optimist.service.responses import HttpError

MAX_HEADER_BYTES = 64 << 10
"""For the request line and headers together; also for a chunked body's trailers."""
REQUEST_TIMEOUT_SECONDS = 10.0
MIN_BODY_BYTES_PER_TIMEOUT = 256 << 10
"""A body that grew by this much gets another `REQUEST_TIMEOUT_SECONDS`."""


class BoundedHttpProtocol(HttpToolsProtocol):
    """A request that arrives in one read, as most do, starts no timer."""

    _header_byte_count = 0
    """Bytes received since the parser last completed the headers or produced body data."""
    _body_byte_count = 0
    """Body bytes received since the request timer started."""
    _is_request_incomplete = False
    _request_timer: asyncio.TimerHandle | None = None

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_request_timer()

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_request_timer()
        super().connection_lost(exc)

    @override
    def data_received(self, data: bytes | memoryview) -> None:
        # The parser buffers a header until it ends, so it is fed no more than the limit allows.
        while data and not self.transport.is_closing():
            allowed_byte_count = MAX_HEADER_BYTES - self._header_byte_count
            piece, data = data[:allowed_byte_count], data[allowed_byte_count:]
            self._header_byte_count += len(piece)
            self._is_request_incomplete = True  # even for blank lines, which the parser skips
            super().data_received(piece)
            if self._header_byte_count >= MAX_HEADER_BYTES:
                detail = f"The request line and headers must be at most {MAX_HEADER_BYTES:,} bytes."
                self._close_with_error(HttpError(431, "too_large", detail))
        if self._is_request_incomplete and self._request_timer is None:
            self._start_request_timer()

    @override
    def on_message_begin(self) -> None:
        self._is_request_incomplete = True  # a pipelined request starts in the middle of a read
        super().on_message_begin()

    @override
    def on_headers_complete(self) -> None:
        self._header_byte_count = 0
        super().on_headers_complete()

    @override
    def on_body(self, body: bytes) -> None:
        self._header_byte_count = 0
        if not self.cycle.response_complete:  # the body of a rejected request earns no more time
            self._body_byte_count += len(body)
        super().on_body(body)

    @override
    def on_message_complete(self) -> None:
        self._header_byte_count = 0
        self._is_request_incomplete = False
        self._cancel_request_timer()
        super().on_message_complete()
        if self.cycle.response_complete:
            # The response preceded the end of the body. Uvicorn then leaves `more_body` set, and
            # the keep-alive timer cancelled.
            self.cycle.more_body = False
            self.timeout_keep_alive_task = self.loop.call_later(
                self.timeout_keep_alive, self.timeout_keep_alive_handler
            )

    def _start_request_timer(self) -> None:
        self._body_byte_count = 0
        self._request_timer = self.loop.call_later(REQUEST_TIMEOUT_SECONDS, self._handle_timeout)

    def _cancel_request_timer(self) -> None:
        if self._request_timer is not None:
            self._request_timer.cancel()
            self._request_timer = None

    def _handle_timeout(self) -> None:
        if (
            self._body_byte_count >= MIN_BODY_BYTES_PER_TIMEOUT
            or self._is_serving_earlier_request()
        ):
            self._start_request_timer()
        elif self._is_request_incomplete:
            detail = f"The request was incomplete after {REQUEST_TIMEOUT_SECONDS:g} seconds."
            self._close_with_error(HttpError(408, "timeout", detail))
        else:
            self.transport.close()  # nothing was sent, so there is no request to respond to

    def _is_serving_earlier_request(self) -> bool:
        """With pipelining, the request being received is not the one whose response is next."""
        cycle = self.cycle
        return bool(self.pipeline) or (
            cycle is not None and not cycle.more_body and not cycle.response_complete
        )

    def _close_with_error(self, error: HttpError) -> None:
        """Close the connection, first sending `error` if it would be this request's response."""
        cycle = self.cycle
        has_response = cycle is not None and cycle.more_body and cycle.response_started
        if not (has_response or self._is_serving_earlier_request() or self.transport.is_closing()):
            response = error.to_response()
            headers = [*response.raw_headers, (b"connection", b"close")]
            header_lines = [b"%s: %s\r\n" % header for header in headers]
            self.transport.writelines(
                [STATUS_LINE[error.status], *header_lines, b"\r\n", response.body]
            )
        self.transport.close()
