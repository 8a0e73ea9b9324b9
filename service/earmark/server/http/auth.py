"""Who is answered: the holders of an API key or, without keys, anyone but another site's page."""

import re
from collections.abc import Iterable

from starlette.requests import HTTPConnection

from earmark.settings import NO_KEY, owner_of_key

# Browsers cannot set headers on a WebSocket, so the key may come as this subprotocol, in hex.
KEY_PROTOCOL = "earmark.key."

# Nobody can register an IP address or a name without dots, and then point it at this machine.
_UNREGISTRABLE = re.compile(r"[\w-]*|\d+(\.\d+){3}|\[[\da-f:.]+(%[\w.-]+)?\]", re.ASCII)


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


class Origins:
    """Keeps other sites' pages from driving a server that has no keys.

    A page can aim its user's browser at this server under the server's own address, and then
    `Origin` is foreign. Or it can point its own name at this machine, and then `Host` is. It may
    set a proxy's headers or another `User-Agent`, so neither earns any trust.
    """

    def __init__(self, allowed: Iterable[str]) -> None:
        self._allowed = set(allowed)
        self._names = {_name_of(origin.partition("://")[2]) for origin in self._allowed}

    def refusal(self, connection: HTTPConnection) -> str | None:
        """Why this request is not answered, if it is not."""
        if "*" in self._allowed:
            return None
        headers = connection.headers
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        if not (_UNREGISTRABLE.fullmatch(name := _name_of(host)) or name in self._names):
            secure = origin.startswith("https:") or headers.get("x-forwarded-proto") == "https"
            address = f"{'https' if secure else 'http'}://{host:.260}"
            return _refusal(f"under the name {name!r:.260}, which any site could own", address)
        site = headers.get("sec-fetch-site")
        if site == "same-origin" or origin in self._allowed:
            return None
        if origin:
            foreign = origin.partition("://")[2] != host
            return _refusal(f"from a page of {origin!r:.260}", origin[:260]) if foreign else None
        # Without Origin, a page can still follow a link to here, or embed a reply.
        if site in ("cross-site", "same-site") and headers.get("sec-fetch-mode") != "navigate":
            referrer = "/".join(headers.get("referer", "").lower().split("/")[:3])
            if referrer not in self._allowed:
                return _refusal("from another site's page", "that site")
        return None


def _refusal(how: str, origin: str) -> str:
    return (
        f"This server has no keys, and was reached {how}. "
        f"If that is meant, add {origin} to EARMARK_ALLOWED_ORIGINS, or set EARMARK_API_KEYS."
    )


def _name_of(host: str) -> str:
    """Without the port, which a proxy may drop or change."""
    return re.sub(r":\d*$", "", host)
