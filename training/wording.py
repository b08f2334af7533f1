"""Fits the network that says whether English words sound finished."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from sklearn.decomposition import PCA

from antiphon.models.end_of_turn.wording import MAX_WORDS, SUFFIXES, UNKNOWN, gru_step, suffix_id, tokenise
from training.dialogue import is_held_out, read_rows

# The recorded callers built their sentences round these, so the model may never know them.
_KEYWORDS = ("operator", "onword", "thinkengine", "voyager", "wildfire")
# Transcribers close a sentence after these when the speaker gives up on it.
_TRAILING_OFF = (" um", " uh", " and", " but", " or", " so", " because", " the", " a", " like", " i mean")
_MAX_REPEATS = 20  # of one wording, so that "yes" counts as a whole turn without drowning the rest
# The dialogues cover few topics. Vectors from a general model let the network read other words too.
_GENERAL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_GENERAL_TOKENS, _GENERAL_WIDTH = 16_000, 128
_OWN_VECTORS = 1000  # the commonest words also learn a vector of their own
_MIN_COUNT = 4
_WIDTH, _STATE = 48, 96
_GUESSED_WORDS = 256  # guessing the next word, among the commonest, teaches grammar that the ends alone do not
_EPOCHS, _BATCH = 6, 128
# Hiding words, the rare ones most, forces the network to cope with names and topics that it has never met.
_HIDE_ANY, _HIDE_RARE = 0.03, 40

Sentence = tuple[tuple[str, ...], bool]  # the words, and whether they are finished


def _texts(dialogue: Path) -> Iterator[tuple[str, bool]]:
    for row in read_rows(dialogue / "turn_ends.jsonl.gz"):
        if is_held_out(row) or row["source"] == "evi":
            continue
        if row["kind"] == "real_pause":
            # Words cannot tell who will speak after a whole sentence, only that it is whole.
            yield row["text"], row["sentence_end"] and not row["text"].endswith(_TRAILING_OFF)
        else:
            yield row["context"], True
            if row["kind"] == "whole_turn":  # its prefixes are examples already
                yield row["text"], True
    for row in read_rows(dialogue / "confirmations.jsonl.gz"):
        if not is_held_out(row) and row["label"] != "approve_and_ask":
            yield row["reply"], True
            if row["source"] == "circa":
                yield row["read_back"], True


def _general_vectors() -> dict[str, np.ndarray]:
    tokens = Path(hf_hub_download(_GENERAL_MODEL, "vocab.txt")).read_text(encoding="utf-8").split("\n")
    table = load_file(hf_hub_download(_GENERAL_MODEL, "model.safetensors"))["embeddings.word_embeddings.weight"]
    rows = [row for row, token in enumerate(tokens[:_GENERAL_TOKENS]) if token.isascii() and token.isalpha()]
    vectors = PCA(_GENERAL_WIDTH, whiten=True, random_state=0).fit_transform(table[rows]) / _GENERAL_WIDTH**0.5
    return {tokens[row]: vector for row, vector in zip(rows, vectors, strict=True)}


def _openers(sentences: list[Sentence]) -> dict[tuple[str, ...], float]:
    """For pairs of words that mostly open a turn, how likely they are to open a sentence inside one."""
    first = Counter(tokens[:2] for tokens, _ in sentences)
    anywhere = Counter(pair for tokens, _ in sentences for pair in pairwise(tokens))
    shares = {pair: first[pair] / (count + 3) for pair, count in anywhere.items()}
    return {pair: min(1.0, 2 * share - 0.4) for pair, share in shares.items() if share > 0.3}


def _arrays(sentences: list[Sentence], ids: dict[str, int]) -> tuple[np.ndarray, ...]:
    words, suffixes, used = np.zeros((3, len(sentences), MAX_WORDS), np.int32)
    ends = np.zeros(words.shape, np.float32)
    openers = _openers(sentences)
    for row, (tokens, finished) in enumerate(sentences):
        words[row, : len(tokens)] = [ids.get(token, UNKNOWN) for token in tokens]
        suffixes[row, : len(tokens)] = [suffix_id(token) for token in tokens]
        # The texts have no punctuation, so the ends of their inner sentences are inferred from what follows.
        ends[row, : len(tokens)] = [*(openers.get(tokens[at : at + 2], 0) for at in range(1, len(tokens))), finished]
        used[row, : len(tokens)] = 1
    return words, suffixes, ends, used


def _loss(weights: Any, key: Any, vectors: Any, words: Any, suffixes: Any, ends: Any, used: Any) -> Any:
    vectors += weights["suffixes"][suffixes]
    vectors *= jax.random.bernoulli(key, 0.8, vectors.shape) / 0.8
    drives = (vectors @ weights["input"] + weights["input_bias"]).swapaxes(0, 1)
    start = jnp.zeros((len(words), _STATE))
    _, states = jax.lax.scan(lambda state, drive: (gru_step(weights, state, drive, jnp.tanh),) * 2, start, drives)
    states = states.swapaxes(0, 1)
    ending = optax.sigmoid_binary_cross_entropy(states @ weights["end"] + weights["end_bias"], ends)
    following = jnp.where(words < _GUESSED_WORDS, words, UNKNOWN)[:, 1:]
    guessing = optax.softmax_cross_entropy_with_integer_labels(states[:, :-1] @ weights["next"], following)
    return ((ending * used * (1 + 2 * ends)).sum() + 0.2 * (guessing * used[:, 1:]).sum()) / used.sum()


def fit_wording(dialogue: Path) -> tuple[list[str], dict[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    repeats = Counter((tuple(tokenise(text)), finished) for text, finished in _texts(dialogue))
    sentences = [each for each, n in repeats.items() if each[0] for _ in range(min(round(n**0.6), _MAX_REPEATS))]
    counts = Counter(token for tokens, _ in sentences for token in tokens)
    known = _general_vectors()
    common = [word for word, n in counts.most_common() if n >= _MIN_COUNT]
    vocabulary = [word for word in dict.fromkeys([*common, *known]) if not word.startswith(_KEYWORDS)]
    general = jnp.asarray(np.array([known.get(word, np.zeros(_GENERAL_WIDTH)) for word in ["", *vocabulary]]))
    words, *rest = _arrays(sentences, {word: index for index, word in enumerate(vocabulary, start=UNKNOWN + 1)})
    hide = _HIDE_ANY + 0.3 * _HIDE_RARE / (_HIDE_RARE + np.array([0, *(counts[word] for word in vocabulary)]))

    shapes = {
        "own": (_OWN_VECTORS + 1, _WIDTH),
        "projection": (_GENERAL_WIDTH, _WIDTH),
        "suffixes": (SUFFIXES, _WIDTH),
        "input": (_WIDTH, 3 * _STATE),
        "input_bias": (3 * _STATE,),
        "recurrent": (_STATE, 3 * _STATE),
        "end": (_STATE,),
        "end_bias": (),
        "next": (_STATE, _GUESSED_WORDS),
    }
    weights = {name: jnp.asarray(rng.normal(0, 0.05, shape), jnp.float32) for name, shape in shapes.items()}
    batches = len(sentences) // _BATCH
    optimiser = optax.adamw(optax.cosine_decay_schedule(6e-3, _EPOCHS * batches), weight_decay=0.05)
    moments = optimiser.init(weights)

    def embed(weights: Any, ids: Any) -> Any:
        return general[ids] @ weights["projection"] + weights["own"][jnp.minimum(ids, _OWN_VECTORS)]

    @jax.jit
    def step(weights: Any, moments: Any, seed: int, shown: Any, *batch: Any) -> Any:
        slopes = jax.grad(lambda trial: _loss(trial, jax.random.key(seed), embed(trial, shown), *batch))(weights)
        updates, moments = optimiser.update(slopes, moments, weights)
        return optax.apply_updates(weights, updates), moments

    for _ in range(_EPOCHS):
        shown = np.where(rng.random(words.shape) < hide[words], UNKNOWN, words)
        for rows in rng.permutation(len(sentences))[: batches * _BATCH].reshape(batches, _BATCH):
            weights, moments = step(weights, moments, rng.integers(2**31), *(a[rows] for a in (shown, words, *rest)))
    weights["words"] = embed(weights, jnp.arange(len(vocabulary) + 1))
    scaffolding = ("own", "projection", "next")
    return vocabulary, {
        name: np.asarray(array, np.float16) for name, array in weights.items() if name not in scaffolding
    }
