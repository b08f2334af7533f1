"""Which store a configuration names, for the commands that need nothing else from it."""

from pathlib import Path

from antiphon.app.config.reading import find_file, naming, read_tables
from antiphon.app.config.variables import expand
from antiphon.store.location import anchored


def load_store_url(path: Path | None) -> str | None:
    """The variables of other tables need not be set."""
    if (file := find_file(path)) is None:
        return None
    tables = read_tables(file)
    match tables:
        case {"store": {"url": str(url)}} if url:
            with naming(file):
                return anchored(expand(url, "store.url"), file.parent)

    # It names none. Before the default is taken, make sure that no misspelt name was meant to.
    from antiphon.app.config.loading import load_config
    from antiphon.app.config.schema import Config

    return load_config(file, without=Config.model_fields.keys() - {"store"}).store.url
