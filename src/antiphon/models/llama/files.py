"""Finds a GGUF model, or makes one from SmolLM2's safetensors."""

import json
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from antiphon.models import hub
from antiphon.models.weights import read_weights, source_files

# Q4_0 comes first because llama.cpp repacks it for the processor's widest instructions.
_PREFERRED = ("q4_0", "q4_k_m", "q8_0")
_SHARD = re.compile(r"-\d+-of-\d+(?=\.gguf$)")


def gguf_file(name: str) -> Path:
    path = hub.local_path(name)
    if path and path.is_file():
        return path
    if path is None:
        folder = hub.cached(hub.entry_name("llama", name), partial(_fetch, name))
    elif any(path.glob("*.gguf")):
        folder = path
    else:
        folder = hub.cached(hub.entry_name("llama", path), lambda _, target: _convert(path, target))
    return folder / _choose([file.name for file in folder.glob("*.gguf")])[0]


def _fetch(name: str, downloads: Path, target: Path) -> None:
    parts = name.split("/")
    repository, wanted = "/".join(parts[:2]), "/".join(parts[2:])
    files = hub.list_files(repository)
    ready = [file for file in files if file.endswith(".gguf") and "mmproj" not in file]
    if wanted and wanted not in ready:
        raise hub.model_error(f"{repository} has no {wanted}. Its GGUF files are: {', '.join(ready) or 'none'}.")
    if ready:
        for file in hub.download(repository, _choose(ready, wanted), downloads):
            file.rename(target / file.name)
    else:
        hub.download(repository, source_files(repository, files), downloads)
        _convert(downloads, target)


def _choose(files: Sequence[str], wanted: str = "") -> list[str]:
    """One model's files, the first shard first."""
    chosen = wanted or next((f for kind in _PREFERRED for f in sorted(files) if kind in f.lower()), min(files))
    return sorted(file for file in files if _SHARD.sub("", file) == _SHARD.sub("", chosen))


def _convert(source: Path, target: Path) -> None:
    import gguf

    config, tokenizer, chat = (
        json.loads((source / f"{name}.json").read_bytes()) for name in ("config", "tokenizer", "tokenizer_config")
    )
    splitters = [step["type"] for step in (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])]
    if config.get("model_type") != "llama" or splitters != ["Digits", "ByteLevel"]:
        raise hub.model_error("Only SmolLM2 models are converted from safetensors. Name a GGUF build of this model.")
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]

    writer = gguf.GGUFWriter(target / "model.gguf", "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(ids, key=ids.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in read_weights(source):
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring pairs, where the hub's layout rotates the two halves of a head.
            count = heads if "q_proj" in name else kv_heads
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        renamed = names.get_name(name, try_suffixes=(".weight",))
        assert renamed
        if tensor.ndim == 1:
            writer.add_tensor(renamed, tensor)
        else:
            kind = gguf.GGMLQuantizationType.Q8_0 if "embed" in name else gguf.GGMLQuantizationType.Q4_0
            writer.add_tensor(renamed, gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
