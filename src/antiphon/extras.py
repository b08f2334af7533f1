"""What to tell somebody who lacks an optional part."""

import shlex
import sys
from importlib import metadata, util


def missing_extra(extra: str, needed_by: str) -> str:
    """The command names this interpreter and the extra's own packages, so it works from any folder.

    It never names Antiphon: that is not on PyPI, where the name could fetch a stranger's package.
    """
    requirements = (line.partition(";") for line in metadata.requires("antiphon") or ())
    packages = [package.strip() for package, _, marker in requirements if f"extra == '{extra}'" in marker]
    python = sys.executable
    # An environment that uv made has no pip.
    installer = [python, "-m", "pip", "install"] if util.find_spec("pip") else ["uv", "pip", "install", "-p", python]
    return f'{needed_by} needs the "{extra}" extra. Add it with: {shlex.join(installer + packages)}'
