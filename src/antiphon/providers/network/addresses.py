"""Where a credential may be sent, and by which way."""

import ipaddress
from urllib.request import getproxies, proxy_bypass

from yarl import URL

_INTERNAL_SUFFIXES = (
    *(".local", ".localhost", ".localdomain", ".internal", ".lan", ".home", ".home.arpa", ".corp", ".svc", ".consul"),
    ".ts.net",  # Tailscale's, where only HTTPS can be made public
)


def is_loopback(url: URL) -> bool:
    address = _address_of(url)
    return address.is_loopback if address else url.host == "localhost"


def is_internal(url: URL) -> bool:
    """A private address, or a name that only a private network serves."""
    address, host = _address_of(url), (url.host or "").removesuffix(".")
    return not address.is_global if address else "." not in host or host.endswith(_INTERNAL_SUFFIXES)


def is_private_channel(url: URL, secure: str, plain: str) -> bool:
    return bool(url.host) and not url.user and (url.scheme == secure or (url.scheme == plain and is_loopback(url)))


def proxy_for(url: URL) -> str | None:
    """aiohttp's `trust_env` would look this up on a thread for every request."""
    if url.scheme not in ("https", "wss") or is_loopback(url):
        return None
    proxy = getproxies().get("https")
    if not proxy or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"  # as curl reads it


def _address_of(url: URL) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(url.host or "")
    except ValueError:
        return None
