"""Reads a model in the hub's safetensors layout, with NumPy alone."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from antiphon.models.hub import model_error

_WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
_SETTINGS = ("config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json")


def source_files(repository: str, files: Sequence[str]) -> list[str]:
    """Those of a repository's files that a conversion reads."""
    return [file for file in files if file in _SETTINGS] + _shards(repository, files)


def read_weights(folder: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16)
    from safetensors import safe_open

    for shard in _shards(str(folder), [file.name for file in folder.iterdir()]):
        with safe_open(folder / shard, framework="numpy") as tensors:
            for name in tensors.keys():  # noqa: SIM118 (it is not a mapping)
                yield name, tensors.get_tensor(name).astype(np.float32)


def _shards(place: str, files: Sequence[str]) -> list[str]:
    shards = sorted(filter(_WEIGHTS.fullmatch, files))
    if not shards:
        raise model_error(f"{place} holds no weights that Antiphon can read. See docs/local-models.md for the formats.")
    return shards
