import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from antiphon import Agent
from antiphon.app.cli import main
from antiphon.errors import ConfigError
from antiphon.providers.cascade import create_speaker
from antiphon.providers.registry import create_provider, descriptors
from antiphon.testing import SimulatedCall, virtual_time

GUIDE = Path(__file__).parents[2] / "docs" / "providers.md"


@pytest.mark.parametrize(
    ("record", "clues"),
    [
        ({}, ['"type" is missing', "gemini"]),
        ({"type": "OpenAI"}, ['mean "openai"']),
        ({"type": "openai", "apikey": "sk-secret"}, ['"apikey"', 'mean "api_key"']),
        ({"type": "cascade"}, ['"stt" is missing']),
        ({"type": "local", "quality": "good"}, ['"quality"', "'best'"]),
        ({"type": "local", "tts": "piper"}, ['"tts" needs a type']),
        ({"type": "local", "stt": {"type": "wisper"}}, ['mean "whisper"']),
        ({"type": "local", "llm": {"type": "openai"}}, ['"llm" needs an api_key']),
        ({"type": "local", "llm": {"type": "openai", "api_key": "sk-secret\nx"}}, ["Paste it again"]),
        ({"type": "local", "tts": [{}, {"type": "openai", "baseurl": "x"}]}, ['"tts[1].baseurl"', 'mean "base_url"']),
        ({"type": "local", "routes": {"deep": {"type": "llama", "modle": "x"}}}, ['"routes.deep.modle"', '"model"']),
    ],
)
def test_a_wrong_record_gets_one_line_with_the_key_and_the_remedy(record, clues):
    with pytest.raises(ConfigError) as failure:
        create_provider("main", record)
    message = str(failure.value)
    assert all(clue in message for clue in ["voice_model_providers.main", *clues])
    assert "\n" not in message
    assert "sk-secret" not in message


def test_a_wrong_speaker_is_named_too():
    with pytest.raises(ConfigError, match=r'"speaker.vioce".*"voice"'):
        create_speaker({"type": "piper", "vioce": "x"})


def test_quality_reaches_the_local_parts_that_do_not_set_their_own():
    settings = descriptors()["local"].settings(quality="best", tts={"quality": "fast"})
    assert [part.quality for (part,) in (settings.stt, settings.llm, settings.tts)] == ["best", "best", "fast"]


def test_a_hosted_cascade_imports_no_local_model_and_no_vendor():
    program = """
import sys
from antiphon.providers.registry import create_provider
part = {"type": "openai", "api_key": "x"}
create_provider("c", {"type": "cascade", "stt": part, "llm": part, "tts": part})
print(*sys.modules)
"""
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "antiphon.providers.cascade.hosted.openai_chat" in modules
    assert not {"antiphon.models.whisper", "antiphon.models.llama", "antiphon.providers.vendors.gemini"} & set(modules)


@pytest.fixture
def plug_ins(tmp_path, monkeypatch):
    """The guide's example, installed as a package would be, beside one that is broken."""
    (tmp_path / "parrot.py").write_text(re.findall(r"```python\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)[-1])
    info = tmp_path / "parrot-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: parrot\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[antiphon.providers]\nparrot = parrot:DESCRIPTOR\nbroken = absent:THING\n")
    monkeypatch.syspath_prepend(tmp_path)


@virtual_time
async def test_the_guide_s_provider_holds_a_call(plug_ins):
    provider = create_provider("polly", {"type": "parrot", "caption": "Squawk."})
    async with SimulatedCall(Agent(), {}, providers=[provider]) as call:
        await call.ask("who is a pretty bird")
        await asyncio.sleep(1)
    assert call.transcript[-1] == ("assistant", "Squawk.")
    assert call.caller.heard_s() > 1


def test_the_command_lists_every_type_despite_a_broken_plug_in(plug_ins, capsys):
    assert main(["providers", "--json"]) == 0
    summaries = {entry["type"]: entry["summary"] for entry in json.loads(capsys.readouterr().out)}
    assert {"local", "cascade", "openai", "xai", "qwen", "gemini", "speko", "parrot"} <= summaries.keys()
    assert "Reinstall" in summaries["broken"]

    assert main(["providers", "openai"]) == 0
    assert re.search(r"api_key .*Secret", capsys.readouterr().out)
    assert main(["providers", "gemni"]) == 1
    assert 'mean "gemini"' in capsys.readouterr().err
