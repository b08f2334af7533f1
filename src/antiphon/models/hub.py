"""Fetches models by name and keeps them, ready to load, in one cache folder."""

import importlib.util
import logging
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from antiphon.errors import ProviderError
from antiphon.extras import missing_extra


def model_error(message: str) -> ProviderError:
    return ProviderError(message, retryable=False, code="model")


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def require(*modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise model_error(missing_extra("local", "A local model"))


def cache_folder() -> Path:
    return Path(os.environ.get("ANTIPHON_MODEL_DIR") or platformdirs.user_cache_dir("antiphon")).expanduser()


def local_path(name: str) -> Path | None:
    """The file or folder that a setting names, or None if it is a name on the hub."""
    path = Path(name).expanduser()
    if path.is_absolute() or name.startswith("."):
        if not path.exists():
            raise model_error(f"There is no model at {path}. Check the path.")
    elif not path.exists():
        return None
    return path.resolve()


def entry_name(kind: str, source: str | Path) -> str:
    """A local source's entry changes with its files, so that a retrained model is converted again."""
    if isinstance(source, Path):
        files = list(source.iterdir()) if source.is_dir() else [source]
        source = f"{source.name}-{max((file.stat().st_mtime_ns for file in files), default=0)}"
    return f"{kind}-{re.sub(r'[^A-Za-z0-9_.-]+', '--', source)}"


def cached(name: str, build: Callable[[Path, Path], None]) -> Path:
    """The entry's folder. If it is missing, `build(downloads, target)` makes it, and it appears whole or not at all."""
    entry = cache_folder() / name
    if entry.is_dir():
        return entry
    require("filelock", "huggingface_hub")
    from filelock import FileLock

    downloads, staging = entry.with_name(f"{name}.download"), entry.with_name(f"{name}.partial")
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        # One lock for all: side by side, progress bars garble each other and conversions add up in memory.
        with FileLock(entry.with_name("lock")):
            if entry.is_dir():
                return entry
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            try:
                build(downloads, staging)
                staging.rename(entry)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
                shutil.rmtree(downloads, ignore_errors=True)
    except OSError as error:
        raise model_error(
            f"Could not prepare {entry}: {first_line(error)}. "
            "Check the model's files and the disk, or set ANTIPHON_MODEL_DIR to another folder."
        ) from error
    return entry


def list_files(repository: str) -> list[str]:
    from huggingface_hub import list_repo_files

    print(f"Looking up {repository}.", file=sys.stderr)  # with no network, the client tries for half a minute
    with _reaching(repository):
        return list_repo_files(repository)


def download(repository: str, files: Sequence[str], folder: Path) -> list[Path]:
    from huggingface_hub import hf_hub_download

    print(f"Downloading {repository} and preparing it. This happens once.", file=sys.stderr)
    paths = []
    for file in files:
        with _reaching(f"{repository}/{file}"):
            paths.append(Path(hf_hub_download(repository, file, local_dir=folder)))
    return paths


@contextmanager
def _reaching(name: str) -> Iterator[None]:
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # its retries would bury the one line that matters
    try:
        yield
    except Exception as error:  # the client raises its own, its HTTP library's and the system's errors
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        status = getattr(response, "status_code", None)
        if status in (401, 403, 404):
            raise model_error(
                f"The hub has no {name} (HTTP {status}). Check the name, or set HF_TOKEN if it is private."
            ) from error
        cause = first_line(error.__cause__ or error).rstrip(".")
        raise model_error(
            f"Could not download {name}: {cause}. "
            f"Check the connection, or copy {cache_folder()} from a machine that has the models."
        ) from error
