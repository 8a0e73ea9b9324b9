"""Optional API keys. Each key owns its batches."""

from collections.abc import Iterable

from starlette.requests import HTTPConnection

from earmark.settings import NO_KEY, owner_of_key

# Browsers cannot set headers on a WebSocket, so the key may come as this subprotocol, in hex.
KEY_PROTOCOL = "earmark.key."


class Keys:
    def __init__(self, keys: Iterable[str]) -> None:
        self._owners = {owner_of_key(key.encode()) for key in keys}

    def owner_of(self, connection: HTTPConnection) -> str | None:
        """None without a valid key. Only hashes are compared or stored, so timing tells nothing."""
        if not self._owners:
            return NO_KEY
        scheme, _, bearer = connection.headers.get("authorization", "").partition(" ")
        offered = [connection.headers.get("x-api-key", "").encode("latin-1")]
        if scheme.lower() == "bearer":
            offered.append(bearer.strip().encode("latin-1"))
        for protocol in connection.scope.get("subprotocols", ()):
            try:
                offered.append(bytes.fromhex(protocol.removeprefix(KEY_PROTOCOL)))
            except ValueError:
                continue
        return next((o for o in map(owner_of_key, offered) if o in self._owners), None)
