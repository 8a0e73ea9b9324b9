"""One signed call to a client's address, as Standard Webhooks defines it."""

import base64
import http.client
import re
import secrets
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Literal
from urllib.parse import SplitResult, urlsplit

from pydantic import BaseModel, Field
from standardwebhooks import Webhook

from earmark.errors import InvalidOptionError
from earmark.server.batches.schemas import BatchSummary

TIMEOUT_S = 15


class BatchEvent(BaseModel):
    """The body of a webhook's call."""

    type: Literal["batch.done"]
    timestamp: str = Field(json_schema_extra={"format": "date-time"})
    data: BatchSummary


class CallFailedError(Exception):
    """The receiver did not answer with a status of success."""

    def __init__(self, cause: str, *, for_good: bool = False) -> None:
        super().__init__(cause)
        self.for_good = for_good


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def allowed_address(url: str, hosts: Sequence[str]) -> SplitResult:
    """The call is made from these very parts, so no second parser can find another host."""
    address = port = None
    with suppress(ValueError):
        if re.fullmatch(r"(?i:https?)://[^/?#@\\]+([/?#].*)?", url) and re.fullmatch("[!-~]+", url):
            address = urlsplit(url)
            port = address.port or (443 if address.scheme == "https" else 80)
    if not (address and address.hostname and port):
        raise InvalidOptionError(
            f"webhook={url!r:.80} is not valid. Give an http:// or https:// URL in ASCII, "
            "without a user name."
        )
    name = f"[{address.hostname}]" if ":" in address.hostname else address.hostname
    if name not in hosts and f"{name}:{port}" not in hosts:
        raise InvalidOptionError(
            f"This server may not call {address.netloc!r:.80}. Add it to EARMARK_WEBHOOK_HOSTS."
        )
    return address


def call(address: SplitResult, *, message_id: str, body: str, secret: str) -> None:
    """`http.client` follows no redirect, which could lead to a host that is not allowed."""
    sent_at = datetime.now(UTC)
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "Earmark",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(sent_at.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, sent_at, body),
    }
    kind = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection
    target = (address.path or "/") + (f"?{address.query}" if address.query else "")
    port = address.port or kind.default_port
    try:
        with _connected(kind(str(address.hostname), port, timeout=TIMEOUT_S)) as connection:
            connection.request("POST", target, body.encode(), headers)
            status = connection.getresponse().status
    except (OSError, UnicodeError, http.client.HTTPException) as error:
        raise CallFailedError(repr(error)) from error
    if not 200 <= status < 300:
        raise CallFailedError(f"status {status}", for_good=status == http.HTTPStatus.GONE)


@contextmanager
def _connected(connection: http.client.HTTPConnection) -> Iterator[http.client.HTTPConnection]:
    """For `TIMEOUT_S` in all. Its own timeout counts anew for each address and for each read."""
    deadline = time.monotonic() + TIMEOUT_S
    # Nothing can interrupt the look-up of a name, so a thread is left behind with it.
    thread = ThreadPoolExecutor(1)
    try:
        thread.submit(connection.connect).result(TIMEOUT_S)
        timer = threading.Timer(deadline - time.monotonic(), _hang_up, [connection.sock])
        timer.start()
        try:
            yield connection
        finally:
            timer.cancel()
    except (OSError, http.client.HTTPException) as error:
        if time.monotonic() >= deadline:
            raise CallFailedError(f"no answer within {TIMEOUT_S:g} s") from error
        raise
    finally:
        thread.submit(connection.close)
        thread.shutdown(wait=False)


def _hang_up(connected: socket.socket) -> None:
    with suppress(OSError):  # the call has ended this very moment
        # Beneath TLS, whose state the reading thread is using.
        socket.socket.shutdown(connected, socket.SHUT_RDWR)
