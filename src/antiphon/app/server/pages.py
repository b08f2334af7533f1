"""The web pages. They hold no data, so they need no key; whatever they fetch does."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Route

from antiphon.app.server.state import Server

WEB = Path(__file__).parent.parent / "web"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self' blob:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
# Stated here because Windows takes them from its registry, where scripts are often plain text.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def routes(server: Server) -> list[BaseRoute]:
    """`web/NAME.html` is the page `/NAME`, and any other file is under `/static/`."""
    files = [path for path in sorted(WEB.rglob("*")) if path.suffix in _MEDIA_TYPES]
    return [_route(_address(path), path) for path in files]


def _address(path: Path) -> str:
    if path.suffix == ".html":
        return "/" if path.stem == "index" else f"/{path.stem}"
    return f"/static/{path.relative_to(WEB).as_posix()}"


def _route(address: str, path: Path) -> Route:
    async def send(request: Request) -> Response:
        return FileResponse(path, headers=HEADERS, media_type=_MEDIA_TYPES[path.suffix])

    return Route(address, send)
