"""The real hub client against a stand-in hub on loopback. It reads its address at import, hence the subprocesses."""

import asyncio
import hashlib
import os
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from antiphon.errors import ProviderError
from antiphon.models import hub
from antiphon.models.settings import WhisperSettings
from antiphon.models.whisper import WhisperRecogniser

FILES = {"tiny-f16.gguf": b"wide" * 1000, "tiny-Q4_0.gguf": b"slim" * 1000}
FETCH = """
import sys
from antiphon.errors import AntiphonError
from antiphon.models.llama.files import gguf_file
try:
    print(gguf_file(sys.argv[1]).read_text()[-4:])
except AntiphonError as error:
    print(error)
"""


class Hub:
    def __init__(self):
        self.requests = 0
        self.stalls = False
        self.truncates = False
        self.stalled = asyncio.Event()

    async def handle(self, request):
        self.requests += 1
        if "/acme/tiny/" not in request.path:
            return web.Response(status=404)
        if "/tree/" in request.path:
            return web.json_response([{"type": "file", "path": n, "size": len(b), "oid": n} for n, b in FILES.items()])
        body = FILES[request.path.rpartition("/")[2]]
        headers = {"X-Repo-Commit": "0" * 40, "ETag": hashlib.sha256(body).hexdigest()}
        if request.method == "GET" and self.stalls:
            response = web.StreamResponse(headers=headers | {"Content-Length": str(len(body))})
            await response.prepare(request)
            await response.write(body[:100])
            self.stalled.set()
            await asyncio.Event().wait()
        return web.Response(body=body[:100] if request.method == "GET" and self.truncates else body, headers=headers)

    async def start_fetch(self, name):
        pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
        return await asyncio.create_subprocess_exec(sys.executable, "-c", FETCH, name, env=self.environment, **pipes)

    async def fetch(self, name):
        printed, self.shown = await (await self.start_fetch(name)).communicate()
        return printed.decode().strip()


@pytest.fixture
async def stand_in(tmp_path):
    stand_in = Hub()
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", stand_in.handle)
    async with TestServer(app) as server:
        stand_in.environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
            "HF_ENDPOINT": str(server.make_url("")),
            "HF_HOME": str(tmp_path / "hub"),
            "ANTIPHON_MODEL_DIR": str(tmp_path / "models"),
        }
        yield stand_in


async def test_a_model_is_fetched_once_and_then_needs_no_network(stand_in):
    assert await stand_in.fetch("acme/tiny") == "slim"
    assert b"Downloading acme/tiny" in stand_in.shown
    stand_in.requests = 0
    assert await stand_in.fetch("acme/tiny") == "slim"
    assert (stand_in.requests, stand_in.shown) == (0, b"")


async def test_one_file_of_a_repository_can_be_named(stand_in):
    assert await stand_in.fetch("acme/tiny/tiny-f16.gguf") == "wide"
    assert "Its GGUF files are: tiny-f16.gguf, tiny-Q4_0.gguf" in await stand_in.fetch("acme/tiny/other.gguf")


async def test_a_wrong_name_gets_one_line(stand_in):
    [line] = (await stand_in.fetch("acme/typo")).splitlines()
    assert "has no acme/typo" in line


async def test_a_short_download_gets_one_line_and_the_next_try_works(stand_in):
    stand_in.truncates = True
    [line] = (await stand_in.fetch("acme/tiny")).splitlines()
    assert line.startswith("Could not download acme/tiny")
    stand_in.truncates = False
    assert await stand_in.fetch("acme/tiny") == "slim"


async def test_a_process_killed_in_mid_download_leaves_no_broken_model(stand_in):
    stand_in.stalls = True
    process = await stand_in.start_fetch("acme/tiny")
    await stand_in.stalled.wait()
    process.kill()
    await process.communicate()
    stand_in.stalls = False
    assert await stand_in.fetch("acme/tiny") == "slim"


async def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    with pytest.raises(ProviderError, match=r'needs the "local" extra\. Add it with: .*pip install'):
        await WhisperRecogniser().warm()


async def test_a_wrong_path_is_not_taken_for_a_name_on_the_hub(tmp_path):
    with pytest.raises(ProviderError, match="There is no model at"):
        await WhisperRecogniser(WhisperSettings(model=str(tmp_path / "absent"))).warm()


def test_a_cache_that_cannot_be_written_gets_one_line(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ANTIPHON_MODEL_DIR", str(tmp_path / "file" / "models"))
    with pytest.raises(ProviderError, match="set ANTIPHON_MODEL_DIR"):
        hub.cached("entry", lambda *_: None)
