"""HTTP responses: an analysis in any format, or a temporary file."""

import os
import re
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, BinaryIO
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from earmark.exports import EXPORTS, Format
from earmark.exports.text import safe_stem
from earmark.results import Analysis
from earmark.server.http.openapi import OTHER_JSON, schema_named

TEXT_TYPES = sorted({export.media_type for export in EXPORTS.values()} - {"application/json"})
_TASKS = {"description": "With `format=labelstudio`.", "type": "array", "items": {}}
# For the OpenAPI document: what a route that takes `format` can answer.
FORMATTED: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "The analysis, or with `format` a file for another tool.",
        "content": {
            "application/json": {"schema": {"anyOf": [schema_named("Analysis"), _TASKS]}},
            **{media_type: {"schema": {"type": "string"}} for media_type in TEXT_TYPES},
        },
    }
}
_CHUNK_BYTES = 1 << 20


def attachment(name: str) -> dict[str, str]:
    """RFC 6266: a plain ASCII name, and the real one percent-encoded."""
    plain = re.sub(r"[^A-Za-z0-9._-]", "_", name)
    value = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
    return {"Content-Disposition": value}


def reply(analysis: Analysis, format: Format) -> Response:
    return written_reply(EXPORTS[format].write(analysis).encode(), analysis.audio.name, format)


def written_reply(content: bytes, audio_name: str, format: Format) -> Response:
    export = EXPORTS[format]
    if format is Format.JSON:
        return Response(content, media_type=export.media_type)
    media_type = export.media_type if export.media_type in TEXT_TYPES else OTHER_JSON
    headers = attachment(safe_stem(audio_name) + export.suffix)
    return Response(content, headers=headers, media_type=media_type)


class FileReply(StreamingResponse):
    """Lets go of `held` once it is sent. With a request's slot in it, that bounds the disk."""

    def __init__(
        self,
        file: BinaryIO,
        held: ExitStack,
        *,
        media_type: str,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        length = {"Content-Length": str(file.seek(0, os.SEEK_END))}
        file.seek(0)
        chunks = iter(partial(file.read, _CHUNK_BYTES), b"")
        super().__init__(chunks, headers={**(headers or {}), **length}, media_type=media_type)
        self._held = held

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._held:
            await super().__call__(scope, receive, send)
