import re
import tomllib
from pathlib import Path

import pytest

from antiphon import Agent, Config, ConfigError, Host, load_config
from antiphon.app.config import parse_config
from antiphon.app.config.records import provider_names, provider_record
from antiphon.app.config.store_url import load_store_url
from antiphon.store.location import locate

EXAMPLE = """
input_mode = "realtime"

[voice_model]
provider = "qwen-main"
fallbacks = ["mixed"]
instructions = "You answer the phone. A visit costs $40, or $USD 45."
turn_detection = "smart_turn"
turn_detection_silence_ms = 600

[voice_model_providers.qwen-main]
type = "qwen"
api_key = "$DASHSCOPE_API_KEY"

[voice_model_providers.mixed]
type = "cascade"
stt = { type = "whisper" }
llm = { type = "openai", base_url = "http://${LLM_HOST}/v1", api_key = "x", model = "qwen3" }
tts = { type = "piper" }

[voice_model_providers.spare]
type = "openai"
api_key = "$NEVER_SET"

[flags]
speculation = false
"""


@pytest.fixture(autouse=True)
def variables(monkeypatch):
    monkeypatch.setenv("DASHSCOPE_API_KEY", "sk-secret\r\n")
    monkeypatch.setenv("LLM_HOST", "127.0.0.1:11434")


def written(tmp_path, text, **options):
    (tmp_path / "antiphon.toml").write_text(text, **options)
    return load_config()


def test_with_no_file_the_local_provider_answers():
    assert [provider.name for provider in Host(Agent(), load_config()).providers_for(Agent())] == ["local"]


def test_records_get_their_variables_and_the_shared_turn_settings(tmp_path):
    config = written(tmp_path, EXAMPLE)
    host = Host(Agent(), config)

    assert [provider.name for provider in host.providers_for(host.agent)] == ["qwen-main", "mixed"]
    assert host.agent.instructions.endswith("$40, or $USD 45.")
    assert not config.flags.speculation
    assert provider_record(config, "qwen-main") == {
        "type": "qwen",
        "api_key": "sk-secret",
        "turn_detection": "smart_turn",
        "turn_detection_silence_ms": 600,
    }
    assert provider_record(config, "mixed")["llm"]["base_url"] == "http://127.0.0.1:11434/v1"


def test_a_file_saved_on_windows_means_the_same(tmp_path):
    assert written(tmp_path, EXAMPLE, encoding="utf-8-sig", newline="\r\n") == written(tmp_path, EXAMPLE)


def test_an_unset_variable_matters_only_once_its_record_is_chosen(tmp_path):
    config = written(tmp_path, EXAMPLE)
    with pytest.raises(ConfigError, match=r"spare\.api_key needs the environment variable NEVER_SET"):
        Host(Agent(provider="spare"), config)


def test_a_pasted_password_keeps_its_dollars():
    url = "postgresql://me:pa$WORD$$1@db/calls"
    assert parse_config({"store": {"url": url}}).store.url == "postgresql://me:pa$WORD$1@db/calls"


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('[voice_model]\nprovder = "hunter2"', 'Did you mean "provider"'),
        ("[voice_modle]", 'Did you mean "voice_model"'),
        ("[flags]\nspeculaton = false", 'Did you mean "speculation"'),
        ('input_mode = "hunter2"', "'realtime'"),
        ('[server]\nport = "hunter2"', "server.port"),
        ('[server]\napi_key = ["hunter2"]', "server.api_key"),
        ('[server]\napi_key = "$NEVER_SET"', "NEVER_SET"),
        ("[server]\napi_key = hunter2", "line 2"),
        ("[store]\nkeep_transcripts_days = false", "must be a number of days"),
        ('[store]\nurl = "mysql://ann:hunter2@db/calls"', "sqlite:///calls.db"),
        ("[prices]\ncharacters = -1", "prices.characters"),
        ('[voice_model]\nprovider = "opneai"', 'Did you mean "openai"'),
        ('[voice_model]\nfallbacks = ["nobody"]', "No provider is called nobody"),
        ('[voice_model_providers.local]\ntype = "openai"\napikey = "hunter2"', 'Did you mean "api_key"'),
    ],
)
def test_a_mistake_gets_one_line_that_quotes_no_value(tmp_path, text, told):
    with pytest.raises(ConfigError) as raised:
        Host(Agent(), written(tmp_path, text))
    message = str(raised.value)
    assert told in message
    assert "hunter2" not in message and "\n" not in message


def test_a_named_file_must_exist():
    with pytest.raises(ConfigError, match=r"missing\.toml"):
        load_config("missing.toml")


def test_a_broken_link_is_not_taken_for_no_file(tmp_path):
    (tmp_path / "antiphon.toml").symlink_to("moved.toml")
    with pytest.raises(ConfigError, match="Cannot read"):
        load_config()


def test_the_stores_file_is_found_from_the_configurations_folder(tmp_path):
    file = tmp_path / "site? 100%" / "antiphon.toml"
    file.parent.mkdir()
    file.write_text('store.url = "sqlite:///calls.db"')
    assert load_config(file).store.url == load_store_url(file)
    assert locate(load_store_url(file)).database == str(file.with_name("calls.db"))
    assert load_config(file).path == file


def test_the_manual_names_every_setting_with_its_default():
    manual = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text("utf-8")
    block = re.search(r"^## Every setting.*?```toml\n(.*?)```", manual, re.DOTALL | re.MULTILINE)[1]
    assert parse_config(tomllib.loads(block)).model_dump() == Config().model_dump()

    def keys(table, prefix=""):
        for name, value in table.items():
            yield from keys(value, f"{prefix}{name}.") if isinstance(value, dict) and value else [prefix + name]

    with_examples = tomllib.loads(re.sub(r"^# (\w+ = )", r"\1", block, flags=re.MULTILINE))
    named = {".".join(key.split(".")[:2]) for key in keys(with_examples)}
    elsewhere = {"voice_model_providers", "telephony.twilio", "telephony.telnyx"}
    assert named == set(keys(Config().model_dump())) - elsewhere


def test_only_allowed_vendors_get_the_call(tmp_path):
    config = written(tmp_path, EXAMPLE.replace("[voice_model]", '[voice_model]\nallowed_vendors = ["qwen"]'))

    assert provider_names(config, None, None) == ["qwen-main"]  # the fallback's language model is OpenAI's kind
    assert provider_names(config, "local", None) == ["local"]
    with pytest.raises(ConfigError, match="allowed_vendors"):
        provider_names(config, "spare", None)
