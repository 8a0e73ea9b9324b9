"""What FastAPI cannot infer for the OpenAPI document: errors, forms, keys, examples, webhooks."""

from functools import cache
from typing import Any

from fastapi import FastAPI

from earmark.server.batches.schemas import BatchSources
from earmark.server.batches.webhook_client import TIMEOUT_S, BatchEvent
from earmark.server.http.problems import Problem

DESCRIPTION = "Time-stamped speech, music, applause and laughter in any audio or video file."

BINARY = {"type": "string", "format": "binary"}
# A generated client parses every reply of a route alike. With this `Accept`, all of them are JSON.
ONLY_JSON = "application/json; text=quoted"
_ACCEPT = {
    "name": "Accept",
    "in": "header",
    "description": "For generated clients: with this value, a text format comes as a JSON string.",
    "schema": {"type": "string", "default": ONLY_JSON},
}
# JSON that is not the route's own kind, so that `application/json` can promise one schema.
OTHER_JSON = "application/vnd.earmark+json"
# Python's generator reads only a reply's first type, so this one lists every JSON reply. The space
# makes Hey API, TypeScript's, pass over it to `application/json`.
_ANY_JSON = f"{OTHER_JSON} ; charset=utf-8"
_QUOTED = {"description": f"A text format, with `Accept: {ONLY_JSON}`.", "type": "string"}

# Only the first field of each is required.
_FORMS: dict[str, dict[str, object]] = {
    "Upload": {"file": BINARY, "captions": BINARY},
    "BatchUpload": {"files": {"type": "array", "items": BINARY, "minItems": 1}},
}
_SEGMENT = {"label": "speech", "start": 0.384, "end": 12.672, "confidence": 0.98}
# `/docs` fills its forms with these. By operation and parameter, where the defaults do not suffice:
_PARAMETER_EXAMPLES: dict[tuple[str, str], object] = {
    ("cut", "keep"): ["speech"],
    ("cut_recording", "keep"): ["speech"],
    ("playback", "end"): 10,
    ("get_item", "index"): 0,
    ("correct_item", "index"): 0,
    ("list_item_corrections", "index"): 0,
    ("restore_item_revision", "index"): 0,
    ("list_similar", "like"): ["3f9c2a71b0de4c8f9a5b6c7d8e9f0a1b#t=12,17"],
    ("get_progress", "request_id"): "show-1",
}
# And by schema:
_EXAMPLES: dict[str, dict[str, object]] = {
    "Analysis": {
        "audio": {
            "name": "show.mp3",
            "duration": 61.4,
            "sample_rate": 44100,
            "channels": 2,
            "codec": "mp3",
            "start": 0,
        },
        "timing": {"decode_ms": 48.0, "features_ms": 6.1, "total_ms": 62.3},
        "results": [
            {
                "model": "tcn",
                "segments": [_SEGMENT],
                "totals": {"speech": 12.288, "music": 0, "applause": 0, "laughter": 0},
                "timing": {"inference_ms": 7.2, "segmentation_ms": 0.3, "times_real_time": 4514.7},
            }
        ],
        "warnings": [],
    },
    "Batch": {
        "id": "065ea1f3c2b4d09c1e5f7a2b3c4d5e6f",
        "state": "running",
        "progress": 0.5,
        "counts": {"queued": 0, "running": 1, "done": 1, "failed": 0, "cancelled": 0},
        "created_at": "2026-12-25T10:00:00Z",
        "items": [
            {"index": 0, "name": "monday.mp3", "state": "done", "error": None},
            {"index": 1, "name": "tuesday.mp3", "state": "running", "error": None},
        ],
    },
    "BatchChange": {"name": "Week 52"},
    "BatchSources": {"sources": ["/srv/recordings/week-52"]},
    "CorrectedSegments": {"segments": [_SEGMENT]},
    "Corrections": {"corrections": [{"index": 0, "model": "tcn", "segments": [_SEGMENT]}]},
    "ItemSegments": {"segments": [_SEGMENT]},
    "LabelScores": {
        "model": "tcn",
        "label": "speech",
        "threshold": 0.4,
        "scores": [0.1, 0.7, 0.9, 0.9, 0.8, 0.9, 0.9, 0.8, 0.6, 0.2],
    },
}
_SIGNATURE_HEADERS = {
    "webhook-id": "The same in every try of one call.",
    "webhook-timestamp": "When this try was made, in Unix seconds.",
    "webhook-signature": "As Standard Webhooks defines it.",
}


def schema_named(name: str) -> dict[str, str]:
    return {"$ref": f"#/components/schemas/{name}"}


UPLOAD_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {"schema": schema_named("Upload")},
        "application/octet-stream": {"schema": BINARY},
    },
}


_WEBHOOK = {
    "operationId": "batch_done",
    "tags": ["batches"],
    "summary": "Batch Done",
    "description": "Sent to a batch's `webhook` when the batch is done or cancelled.",
    "security": [],
    "parameters": [
        {
            "name": name,
            "in": "header",
            "required": True,
            "description": meaning,
            "schema": {"type": "string"},
        }
        for name, meaning in _SIGNATURE_HEADERS.items()
    ],
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": schema_named("BatchEvent")}},
    },
    "responses": {
        "2XX": {"description": f"Received. It must come within {TIMEOUT_S} s."},
        "410": {"description": "Ends the tries."},
        "default": {"description": "The call is tried again later."},
    },
}


def complete_openapi(app: FastAPI) -> None:
    inferred = app.openapi

    @cache
    def openapi() -> dict[str, Any]:
        document = inferred()
        _complete_schemas(document["components"]["schemas"])
        for operation in (op for path in document["paths"].values() for op in path.values()):
            _separate_json_replies(operation)
            for parameter in operation.get("parameters", []):
                if (key := (operation["operationId"], parameter["name"])) in _PARAMETER_EXAMPLES:
                    parameter["example"] = _PARAMETER_EXAMPLES[key]
        document["webhooks"] = {"batch.done": {"post": _WEBHOOK}}
        document["components"]["securitySchemes"] = {
            "bearer": {"type": "http", "scheme": "bearer"},
            "apiKey": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
        }
        # The empty choice: a key is needed only where the operator has set some.
        document["security"] = [{}, {"bearer": []}, {"apiKey": []}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _complete_schemas(schemas: dict[str, Any]) -> None:
    for model in (Problem, BatchSources, BatchEvent):
        schema = model.model_json_schema(ref_template=schema_named("{model}")["$ref"])
        schema.pop("$defs", None)  # routes use them too
        schemas[model.__name__] = schema
    for name, fields in _FORMS.items():
        schemas[name] = {"type": "object", "required": [next(iter(fields))], "properties": fields}
    for name, example in _EXAMPLES.items():
        schemas[name]["examples"] = [example]


def _separate_json_replies(operation: dict[str, Any]) -> None:
    """For a route that answers in JSON or in text, as its `format` asks."""
    reply = operation["responses"].get("200", {})
    types = reply.get("content", {})
    if "application/json" in types and len(types) > 1:
        schema = types["application/json"]["schema"]
        own, *others = schema.get("anyOf", [schema])
        any_json = {_ANY_JSON: {"schema": {"anyOf": [own, *others, _QUOTED]}}}
        reply["content"] = any_json | types | {"application/json": {"schema": own}}
        operation.setdefault("parameters", []).append(_ACCEPT)
