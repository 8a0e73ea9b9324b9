"""An S3 server on loopback that holds any key and fails on demand, which a real one will not."""

import hashlib
import re
from urllib.parse import parse_qsl, quote, unquote

import pytest

from earmark.sources import locations
from support.backends import S3_CREDENTIALS
from support.serving import recording_server


def etag(content):
    return f'"{hashlib.md5(content).hexdigest()}"'


def refusal(status, code):
    return status, {}, f"<Error><Code>{code}</Code><Message>No.</Message></Error>".encode()


class FakeS3:
    """The bucket `audio`. `fault(request, reply)` may give another reply."""

    def __init__(self):
        self.objects, self.sent = {}, 0
        self.fault = lambda request, reply: None

    def answer(self, request):
        path, _, query = request.path.partition("?")
        request.key, request.query = unquote(path[len("/audio/") :]), dict(parse_qsl(query))
        reply = self._reply(request) if path.startswith("/audio") else refusal(404, "NoSuchBucket")
        status, headers, body = self.fault(request, reply) or reply
        if request.command == "HEAD":
            return status, {"Content-Length": len(body), **headers}, b""
        self.sent += len(body)
        return status, headers, body

    def _reply(self, request):
        if "list-type" in request.query:
            return self._listing(request.query)
        if request.command == "PUT":
            self.objects[request.key] = request.body
        if (content := self.objects.get(request.key)) is None:
            return refusal(404, "NoSuchKey")
        if request.command == "DELETE":
            del self.objects[request.key]
        headers = {"ETag": etag(content), "Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"}
        if request.command in ("PUT", "DELETE"):
            return 200, headers, b""
        if not (asked := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))):
            return 200, headers, content
        first, last = int(asked[1]), min(int(asked[2] or len(content)), len(content) - 1)
        headers["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
        return 206, headers, content[first : last + 1]

    def _listing(self, query):
        keys = sorted(key for key in self.objects if key.startswith(query.get("prefix", "")))
        first = int(query.get("continuation-token", 0))
        end = first + int(query.get("max-keys", 1000))
        rows = [
            f"<Contents><Key>{quote(key)}</Key><Size>{len(self.objects[key])}</Size>"
            f"<ETag>{etag(self.objects[key])}</ETag>"
            "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
            for key in keys[first:end]
        ]
        if end < len(keys):
            rows.append("<IsTruncated>true</IsTruncated>")
            rows.append(f"<NextContinuationToken>{end}</NextContinuationToken>")
        listing = f"<EncodingType>url</EncodingType>{''.join(rows)}"
        return 200, {}, f"<ListBucketResult>{listing}</ListBucketResult>".encode()


@pytest.fixture
def s3(monkeypatch):
    """Its `variables` lead Earmark to it, and its `requests` are all that it was asked."""
    s3 = FakeS3()
    with recording_server(s3.answer) as (host, s3.requests):
        s3.variables = S3_CREDENTIALS | {"AWS_ENDPOINT_URL": f"http://{host}", "no_proxy": "*"}
        for name, value in s3.variables.items():
            monkeypatch.setenv(name, value)
        locations._bucket.cache_clear()
        yield s3
        locations._bucket.cache_clear()
