"""llama.cpp's engine, inside this process. Its calls block."""

import http.client
import os
import secrets
import socket
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import orjson

from antiphon.models.hub import model_error
from antiphon.models.lane import thread_count
from antiphon.models.settings import LlamaSettings

SLOTS = 8  # conversations whose prompts stay cached
_SMALL_BYTES = 1_500_000_000  # about two billion weights
_SPARE_TOKENS = 2048  # beside one full conversation, for the tool prompts and for other calls
_VALUE_TOKENS = 96


class LlamaServer:
    """The engine always listens, and offers its tokeniser and chat template in no other way.

    So it gets a socket in a folder that only this user can open (on Windows, a loopback port) and a random key.
    """

    def __init__(self, model: Path, settings: LlamaSettings) -> None:
        import xllamacpp

        self.small = model.stat().st_size < _SMALL_BYTES
        self.answer_tokens = max(settings.max_tokens, _VALUE_TOKENS)
        self._folder = tempfile.TemporaryDirectory(prefix="antiphon-")
        self._socket = str(Path(self._folder.name, "llama.sock")) if os.name == "posix" else None
        self._key = secrets.token_urlsafe()
        params = xllamacpp.CommonParams()
        params.model.path = str(model)
        params.hostnames = [self._socket or "127.0.0.1"]
        params.port = 1 if self._socket else 0  # a socket has no port, but zero would ask for a free one
        params.api_keys = [self._key]
        params.ui = params.endpoint_slots = False
        params.n_threads_http = 2
        params.verbosity = -1
        params.warmup = False
        params.n_parallel = SLOTS
        params.n_ctx = self.capacity = settings.context_tokens + _SPARE_TOKENS
        params.kv_unified = True  # the slots share that memory
        params.cache_idle_slots = False
        params.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE  # mapped weights would be held twice
        params.cache_ram_mib = 0
        params.n_batch = params.n_ubatch = 256
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = thread_count(settings.threads)
        if settings.device == "cpu" or len(xllamacpp.get_device_info()) == 1:
            params.n_gpu_layers = 0
            params.fit_params = False
        self._server = xllamacpp.Server(params)

    def render(self, messages: list[dict[str, str]]) -> str:
        """The messages in the model's own chat format, up to the point where its answer begins."""
        request = {"messages": messages, "chat_template_kwargs": {"enable_thinking": False}}
        return str(self._post("/apply-template", request)["prompt"])

    def tokens(self, text: str, *, opening: bool = False) -> list[int]:
        return list(self._post("/tokenize", {"content": text, "add_special": opening})["tokens"])

    def text(self, tokens: list[int]) -> str:
        return str(self._post("/detokenize", {"tokens": tokens})["content"])

    def complete(self, prompt: list[int], slot: int, count: int, **sampling: Any) -> dict[str, Any]:
        fields = ["content", "tokens", "stop_type", "completion_probabilities"]
        request = {"prompt": prompt, "id_slot": slot, "n_predict": count, "return_tokens": True}
        return self._post("/completion", request | {"response_fields": fields} | sampling)

    def next_tokens(self, prompt: list[int], slot: int) -> dict[int, float]:
        """The log probabilities of the likeliest tokens to follow."""
        steps = self.complete(prompt, slot, 1, temperature=0, n_probs=64).get("completion_probabilities", ())
        return {token["id"]: token["logprob"] for step in steps for token in step["top_logprobs"]}

    def json_value(self, prompt: list[int], slot: int, schema: Mapping[str, Any]) -> Any:
        """The value of the key with which the prompt ends, or None if it runs on."""
        # The mark after the value is the model's only way to end a number.
        grammar = f'%llguidance {{}}\nstart: " " value /[,}}]/\nvalue: %json {orjson.dumps(schema).decode()}'
        answer = self.complete(prompt, slot, _VALUE_TOKENS, temperature=0, grammar=grammar)
        try:
            return orjson.loads(answer["content"][:-1])
        except orjson.JSONDecodeError:
            return None

    def close(self) -> None:
        del self._server
        self._folder.cleanup()

    def _post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        if self._socket:
            connection = http.client.HTTPConnection("localhost")
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(self._socket)
        else:
            connection = http.client.HTTPConnection(self._server.listening_address.removeprefix("http://"))
        try:
            connection.request("POST", path, orjson.dumps(body), {"Authorization": f"Bearer {self._key}"})
            answer: dict[str, Any] = orjson.loads(connection.getresponse().read())
        finally:
            connection.close()
        if "error" in answer:
            raise model_error(f"The local language model failed: {answer['error']['message'].splitlines()[0]}")
        return answer
