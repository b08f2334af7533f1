import asyncio
import io
import json
import logging
import subprocess
import sys

import pytest

from antiphon.app.insight.logs import LogFormatter
from antiphon.testing import SimulatedCaller, virtual_time
from tests.insight.calls import Clinic

log = logging.getLogger("clinic")


@pytest.fixture
def written():
    handler = logging.StreamHandler(io.StringIO())
    handler.setFormatter(LogFormatter())
    log.addHandler(handler)
    yield lambda: [json.loads(line) for line in handler.stream.getvalue().splitlines()]
    log.removeHandler(handler)


@virtual_time
async def test_whatever_two_calls_log_at_once_carries_its_own_session(written):
    clinic = Clinic(lambda prompt: log.warning("%s", prompt.context[-1].text) or "Fine.")

    async def call(name):
        caller = SimulatedCaller(clinic.provider.speech)
        async with await clinic.host.session(caller) as session:
            await caller.say(f"this is {name}")
            await asyncio.sleep(3)
        return f"this is {name}", session.id

    async with clinic.host:
        calls = await asyncio.gather(call("Ann"), call("Bob"))
        log.warning("no call")
    assert {(line["message"], line.get("session_id")) for line in written()} == {*calls, ("no call", None)}


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("card 4111 1111 1111 1111 was refused", "4111"),
        ("my password is hunter2", "hunter2"),
        ("Authorization: Bearer abcdef123456", "abcdef"),
        ("{'Authorization': 'Basic dXNlcjpwYXNz'}", "dXNl"),
        ("Authorization: Token abcdef123456", "abcdef"),
        ("Cookie: theme=dark; antiphon=abcdef", "abcdef"),
        ("cannot reach postgresql://app:t@iger@db/calls", "iger"),
        ("GET wss://host/live?key=AbCd&alt=json", "AbCd"),
        ("cannot reach postgresql://app:tiger@db/calls", "tiger"),
    ],
)
def test_secrets_leave_the_message_the_fields_and_the_whole_chain_of_exceptions(written, text, secret):
    error = RuntimeError("it broke")
    error.__cause__ = ValueError(text)
    log.error("Failed: %s", text, exc_info=error, extra={"detail": [text], "api_key": secret, "attempt": 2})
    [line] = written()
    assert secret not in json.dumps(line | {"time": ""})
    assert (line["level"], line["attempt"]) == ("ERROR", 2)
    assert "ValueError" in line["exception"]


def test_a_command_logs_json_at_the_configured_level_and_keeps_its_ids():
    script = (
        "import logging; from antiphon.app.insight import logs, settings; logs.install();"
        "logs.configure(settings.TelemetrySettings(log_level='info')); log = logging.getLogger('antiphon.store');"
        "log.info('About sess_4111111111111111a2b3c4d5e6f70819'); log.info('%d', 'card 4111 1111 1111 1111')"
    )
    written = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr
    about, mistaken = (json.loads(line)["message"] for line in written.splitlines())
    assert about == "About sess_4111111111111111a2b3c4d5e6f70819"
    assert "4111" not in mistaken


def test_a_program_that_sets_up_no_logging_gets_redacted_lines_too():
    script = (
        "import logging; from antiphon.app.insight import logs, settings; logs.configure(settings.TelemetrySettings());"
        "logging.getLogger('antiphon.tools').error('card 4111 1111 1111 1111 failed')"
    )
    written = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr
    assert "failed" in written and "4111" not in written


def test_a_caller_cannot_forge_a_line_of_the_text_form():
    record = logging.makeLogRecord({"name": "a", "levelname": "WARNING", "msg": "x\nERROR \x1b[2J", "session_id": "s1"})
    assert LogFormatter(as_json=False).format(record) == r"WARNING a: x\nERROR \x1b[2J session_id=s1"


def test_a_traceback_keeps_its_line_numbers_and_loses_its_secrets(written):
    def check_pin(pin):
        raise ValueError(f"The PIN is {pin}")

    try:
        exec(compile("\n" * 4710 + "check_pin(2468 + 1)", "pin code.py", "exec"))
    except ValueError:
        log.exception("It failed")
    assert "line 4711" in written()[0]["exception"] and "2469" not in written()[0]["exception"]
