"""Who is answered: the holders of an API key or, without keys, anyone but another site's page."""

import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from earmark.settings import NO_KEY, owner_of_key

# Browsers cannot set headers on a WebSocket, so the key may come as this subprotocol, in hex.
KEY_PROTOCOL = "earmark.key."

_PROXY_HEADERS = {
    "forwarded",
    "via",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-forwarded-proto",
    "x-real-ip",
}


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
    def __init__(self, allowed: Iterable[str]) -> None:
        self._allowed = set(allowed)
        self._hosts = {origin.partition("://")[2] for origin in self._allowed}

    def refusal(self, connection: HTTPConnection) -> str | None:
        """Why this request is not answered, if it is not."""
        headers = connection.headers
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        site = headers.get("sec-fetch-site")
        if not (origin or site or _is_browser(headers.get("user-agent", ""))):
            return None
        if "*" in self._allowed:
            return None
        name, port = _name_and_port(host)
        own_address, own_port = connection.scope.get("server") or ("", None)
        misnamed = _is_loopback(own_address) and not (_is_fixed(name) or host in self._hosts)
        # A page that has borrowed our address can add a proxy's headers, but must use our port.
        if _is_proxied(connection) and not (misnamed and port == own_port):
            return None
        if misnamed:
            return _refusal(f"under the name {host!r:.80}", f"{_scheme(origin)}://{host:.80}")
        if site == "same-origin" or origin in self._allowed:
            return None
        if origin:
            foreign = origin.partition("://")[2] != host
            return _refusal(f"from a page of {origin!r:.80}", origin[:80]) if foreign else None
        # Without Origin, a page can still follow a link to here, or embed a reply.
        if site in ("cross-site", "same-site") and headers.get("sec-fetch-mode") != "navigate":
            referrer = "/".join(headers.get("referer", "").lower().split("/")[:3])
            if referrer not in self._allowed:
                return _refusal("from another site's page", "that site")
        return None


def _refusal(how: str, origin: str) -> str:
    return (
        f"This server has no keys, and a browser reached it {how}. "
        f"If that is meant, add {origin} to EARMARK_ALLOWED_ORIGINS, or set EARMARK_API_KEYS."
    )


def _scheme(origin: str) -> str:
    return "https" if origin.startswith("https:") else "http"


def _is_browser(user_agent: str) -> bool:
    return user_agent.startswith("Mozilla/") and "PowerShell" not in user_agent


def _is_proxied(connection: HTTPConnection) -> bool:
    """nginx adds no header unless told to, but speaks HTTP/1.0, which no browser does."""
    old = connection.scope.get("http_version") == "1.0"
    return old or not _PROXY_HEADERS.isdisjoint(connection.headers)


def _name_and_port(host: str) -> tuple[str, int | None]:
    try:
        parts = urlsplit(f"//{host}")
        return parts.hostname or "", parts.port
    except ValueError:
        return host, None


def _is_fixed(name: str) -> bool:
    """No other site can be known by this name and then resolve to this machine."""
    return name.rstrip(".").rpartition(".")[2] == "localhost" or _address(name) is not None


def _is_loopback(text: str) -> bool:
    address = _address(text.removeprefix("::ffff:"))
    return address is not None and address.is_loopback


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None
