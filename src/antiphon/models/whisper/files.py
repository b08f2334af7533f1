"""Finds a Whisper model, and converts it to CTranslate2 if it comes as safetensors."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from antiphon.models import hub
from antiphon.models.weights import read_weights, source_files


def whisper_folder(name: str) -> Path:
    path = hub.local_path(name)
    if path and (path / "model.bin").exists():
        return path
    if path:
        return hub.cached(hub.entry_name("whisper", path), lambda _, target: _convert(path, target))
    repository = name if "/" in name else f"openai/whisper-{name}"

    def build(downloads: Path, target: Path) -> None:
        files = hub.list_files(repository)
        if "model.bin" in files:
            hub.download(repository, [f for f in files if f.endswith((".json", ".txt")) or f == "model.bin"], target)
        else:
            hub.download(repository, source_files(repository, files), downloads)
            _convert(downloads, target)

    return hub.cached(hub.entry_name("whisper", repository), build)


def _convert(source: Path, target: Path) -> None:
    from ctranslate2.specs import WhisperSpec
    from tokenizers import Tokenizer

    config = json.loads((source / "config.json").read_bytes())
    generation = json.loads((source / "generation_config.json").read_bytes())
    weights = {name.removeprefix("model."): tensor for name, tensor in read_weights(source)}
    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )

    def linear(layer: Any, *names: str) -> None:
        """Several names are fused into one matrix. Whisper's keys have no bias."""
        matrices = [weights[f"{name}.weight"] for name in names]
        layer.weight = np.concatenate(matrices)
        layer.bias = np.concatenate(
            [weights.get(f"{n}.bias", np.zeros(len(m), np.float32)) for n, m in zip(names, matrices, strict=True)]
        )

    def norm(layer: Any, name: str) -> None:
        layer.gamma, layer.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def attention(block: Any, name: str, *groups: str) -> None:
        for layer, group in zip(block.linear, groups, strict=False):
            linear(layer, *(f"{name}.{letter}_proj" for letter in group))
        linear(block.linear[-1], f"{name}.out_proj")
        norm(block.layer_norm, f"{name}_layer_norm")

    for side in ("encoder", "decoder"):
        stack = getattr(spec, side)
        stack.position_encodings.encodings = weights[f"{side}.embed_positions.weight"]
        norm(stack.layer_norm, f"{side}.layer_norm")
        for index, layer in enumerate(stack.layer):
            name = f"{side}.layers.{index}"
            attention(layer.self_attention, f"{name}.self_attn", "qkv")
            if side == "decoder":
                attention(layer.attention, f"{name}.encoder_attn", "q", "kv")
            linear(layer.ffn.linear_0, f"{name}.fc1")
            linear(layer.ffn.linear_1, f"{name}.fc2")
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
    linear(spec.encoder.conv1, "encoder.conv1")
    linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = weights["decoder.embed_tokens.weight"]
    spec.decoder.projection.weight = weights["decoder.embed_tokens.weight"]

    ids = Tokenizer.from_file(str(source / "tokenizer.json")).get_vocab()
    tokens = sorted(ids, key=ids.__getitem__)
    timestamps = [f"<|{step * 0.02:.2f}|>" for step in range(config["vocab_size"] - len(tokens))]
    spec.register_vocabulary(tokens + timestamps)
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.config.alignment_heads = generation.get("alignment_heads") or [(config["decoder_layers"] - 1, 0)]
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(target))
    shutil.copyfile(source / "tokenizer.json", target / "tokenizer.json")
