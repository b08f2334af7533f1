"""Environment variables in the configuration's values."""

import os
import re
from collections.abc import Mapping
from typing import Any

from antiphon.errors import ConfigError

# A bare `$NAME` inside a longer value must be in capitals and follow no letter, so most pasted passwords stay whole.
_REFERENCE = re.compile(r"\$\$|^\$([A-Za-z_]\w*)$|\$\{([A-Za-z_]\w*)\}|(?<!\w)\$([A-Z_][A-Z0-9_]*)\b", re.ASCII)


def expand(value: Any, key: str = "") -> Any:
    """Replace the variables in a value and all that it contains. `key` is its dotted name, for the error."""
    if isinstance(value, Mapping):
        return {name: expand(item, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
    if isinstance(value, list):
        return [expand(item, key) for item in value]
    if not isinstance(value, str) or (key.endswith("instructions") and not _REFERENCE.fullmatch(value)):
        return value  # prose may speak of dollars

    def look_up(match: re.Match[str]) -> str:
        if match.lastindex is None:
            return "$"
        name = match[match.lastindex]
        if found := os.environ.get(name, "").strip():
            return found
        raise ConfigError(f"{key} needs the environment variable {name}, which is not set. Export it and try again.")

    return _REFERENCE.sub(look_up, value)
