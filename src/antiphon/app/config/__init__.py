"""The TOML configuration. Its names load on first use, since checking it imports the settings of every part."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from antiphon.app.config.loading import load_config, parse_config
    from antiphon.app.config.schema import Config

__all__ = ["Config", "load_config", "parse_config"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(name)
        return getattr(import_module(f"{__name__}.loading"), name)
