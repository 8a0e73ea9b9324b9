"""Limits that uvicorn lacks: on a request's head, and on connections that do nothing."""

import json
import resource
from asyncio import TimerHandle, Transport
from contextlib import suppress
from http import HTTPStatus
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.exceptions import PayloadTooBig
from websockets.frames import Frame, Opcode

from earmark.server.http.problems import problem
from earmark.server.http.routes.stream import FRAME_TOO_LARGE

_HEAD_BYTES = 64 << 10
_HEAD_S = 10.0
_UNREAD_REPLY_S = 60.0
_MOST_CONNECTIONS = 10_000


def allow_many_open_files() -> None:
    """The usual soft limit of 1,024 is there for programs that still call select()."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * _MOST_CONNECTIONS
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


class BoundedHttp(HttpToolsProtocol):
    # Those without a request, the oldest first, each with the timer that will close it.
    _idle: ClassVar[dict["BoundedHttp", TimerHandle]] = {}
    _in_body = _refused = False
    _head_bytes = 0
    _reply_timer: TimerHandle | None = None

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._begin_idling()
        # Half of the descriptors stay free for audio, child processes and the database.
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2
        if len(self.connections) > min(_MOST_CONNECTIONS, max(descriptors, 0) or _MOST_CONNECTIONS):
            next(iter(self._idle))._drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self._end_idling()
        self._watch_reply(None)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._refused:
            return
        room = len(data) if self._in_body else _HEAD_BYTES - self._head_bytes
        first, rest = data[:room], data[room:]
        self._head_bytes += len(first)
        super().data_received(first)
        if self._head_bytes >= _HEAD_BYTES:
            self._refuse_head()
        elif rest and self in self.connections and not self.transport.is_closing():
            self.data_received(rest)

    def on_headers_complete(self) -> None:
        self._in_body, self._head_bytes = True, 0
        self._end_idling()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if self in self._idle:  # a refused upload: its client reads the refusal only afterwards
            self._begin_idling()
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._in_body = False
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline and not self.transport.is_closing():
            self._begin_idling()
        super().on_response_complete()

    def shutdown(self) -> None:
        if self.scope:
            self.scope["state"]["stopping"] = True  # for a request that only waits
        super().shutdown()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._watch_reply(self.transport.get_write_buffer_size())

    def resume_writing(self) -> None:
        super().resume_writing()
        self._watch_reply(None)

    def _begin_idling(self) -> None:
        self._end_idling()
        self._idle[self] = self.loop.call_later(_HEAD_S, self._drop)

    def _end_idling(self) -> None:
        if timer := self._idle.pop(self, None):
            timer.cancel()

    def _drop(self) -> None:
        self._end_idling()
        self.transport.close()

    def _watch_reply(self, unsent: int | None) -> None:
        def look() -> None:
            if (left := self.transport.get_write_buffer_size()) == unsent:
                self.transport.abort()
            else:
                self._watch_reply(left)

        if self._reply_timer:
            self._reply_timer.cancel()
        self._reply_timer = self.loop.call_later(_UNREAD_REPLY_S, look) if unsent else None

    def _refuse_head(self) -> None:
        if self not in self._idle:  # trailers, or a second request while the first has no reply
            self.transport.abort()
            return
        refusal = problem(
            "head_too_large",
            f"The URL and the headers are over {_HEAD_BYTES >> 10} KB. Send shorter ones.",
            {"Connection": "close"},
        )
        status = HTTPStatus(refusal.status_code)
        lines = [f"HTTP/1.1 {status.value} {status.phrase}".encode()]
        lines += [b": ".join(header) for header in refusal.raw_headers]
        self.transport.write(b"\r\n".join([*lines, b"", refusal.body]))
        # Closing on unread data would reset the connection before the client has read this.
        self.transport.write_eof()
        self._refused = True


class BoundedWebSocket(WebSocketsSansIOProtocol):
    """A frame that is too large even to be read never reaches the route, which would answer so."""

    def handle_parser_exception(self) -> None:
        if not isinstance(self.conn.parser_exc, PayloadTooBig):
            super().handle_parser_exception()
        elif not self.close_sent:
            event = json.dumps({"type": "error", "code": "too_large", "detail": FRAME_TOO_LARGE})
            frame = Frame(Opcode.TEXT, event.encode()).serialize(mask=False)
            self.transport.write(b"".join([frame, *self.conn.data_to_send()]))
            self.queue.put_nowait({"type": "websocket.disconnect", "code": 1009, "reason": ""})
            self.close_sent = self.disconnected = True
            self.stop_keepalive()
            # The client reads this only once it has sent the rest, which is thrown away.
            self.transport.write_eof()
            self.close_timer = self.loop.call_later(_HEAD_S, self.transport.close)
