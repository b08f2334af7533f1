"""The web server. Its names load on first use, so that reading the configuration does not import it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from antiphon.app.server.application import create_app
    from antiphon.app.server.process import serve

__all__ = ["create_app", "serve"]
_HOMES = {"create_app": "application", "serve": "process"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
