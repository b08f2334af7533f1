"""The TOML configuration."""

from antiphon.app.config.loading import load_config, parse_config
from antiphon.app.config.schema import Config

__all__ = ["Config", "load_config", "parse_config"]
