"""Log lines that name their session and hold no secret, as text or as JSON."""

import json
import logging
import re
import sys
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from antiphon.app.insight.settings import TelemetrySettings

# Set as a session is made, so the tasks that it starts, and the tools that they run, inherit it.
current_session: ContextVar[str | None] = ContextVar("current_session", default=None)

# Redaction runs where the line is logged, which may be the event loop. The middle of a longer text is left out.
MAX_CHARS = 8_000
_STANDARD = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime", "color_message"}
_SECRET_NAME = r"(?:key|token|secret|password|signature|authorization|cookie)"
_SCHEME = r"(?:(?:bearer|basic|token)\ )?"
_CREDENTIAL = re.compile(
    rf"""( \bbearer\ | authorization:\ {_SCHEME} | {_SECRET_NAME}(?:=|["']\ ?:\ ?)["']?{_SCHEME} )[^\s&"',]+
    | (://[^\s/:@]*:)[^\s/]+(?=@)
    | (cookie["']?:\ ?["']?)[^\n"']+""",
    re.IGNORECASE | re.VERBOSE,
)
_PLACE = re.compile(r'^([ |]+File "[^"\n]+", line \d+, in \S+)$', re.MULTILINE)


class LogFormatter(logging.Formatter):
    """For any handler. Fields given with `extra` are kept, and redacted like the message and the traceback."""

    def __init__(self, *, as_json: bool = True) -> None:
        super().__init__()
        self.as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        extra = {name: _field(name, value) for name, value in vars(record).items() if name not in _STANDARD}
        if session_id := getattr(record, "session_id", None) or current_session.get():
            extra["session_id"] = session_id
        try:
            message = _clean(record.getMessage())
        except (TypeError, ValueError):  # logging's own complaint would quote the arguments as they are
            message = _clean(f"{record.msg} {record.args}")
        trace = _clean_trace(self.formatException(record.exc_info)) if record.exc_info else ""
        if self.as_json:
            moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
            line = {"time": moment, "level": record.levelname, "logger": record.name, "message": message}
            return json.dumps(line | extra | ({"exception": trace} if trace else {}))
        fields = "".join(f" {name}={value}" for name, value in extra.items())
        # What a caller said must not forge a line, or steer the terminal.
        head = _escaped(f"{record.levelname} {record.name}: {message}{fields}")
        return "\n".join([head, *(f"  {_escaped(row)}" for row in trace.splitlines())])


_formatter = LogFormatter(as_json=False)


def install() -> None:
    """For a command. A program that has set up logging by itself keeps what it has."""
    handler = logging.StreamHandler()
    handler.setFormatter(_formatter)
    logging.basicConfig(handlers=[handler])


def configure(settings: "TelemetrySettings") -> None:
    if logging.lastResort and logging.lastResort.formatter is None:  # where a program has set up no logging at all
        logging.lastResort.setFormatter(LogFormatter(as_json=False))
    if any(handler.formatter is _formatter for handler in logging.root.handlers):
        _formatter.as_json = not sys.stderr.isatty() if settings.log_format == "auto" else settings.log_format == "json"
        if "log_level" in settings.model_fields_set:  # or else the agent's file may have chosen one
            logging.getLogger("antiphon").setLevel(settings.log_level.upper())


def _field(name: str, value: object) -> object:
    from antiphon.words.redaction import MASK

    if re.search(f"{_SECRET_NAME}$", name, re.IGNORECASE):
        return MASK
    plain = str(value)
    clean = _clean(plain)
    return value if clean == plain and isinstance(value, int | float | None) else clean


def _clean(text: str) -> str:
    from antiphon.words.redaction import MASK, redact

    return redact(_CREDENTIAL.sub(lambda found: f"{found[found.lastindex or 0]}{MASK}", _shortened(text)))


def _clean_trace(trace: str) -> str:
    """The places in the code are left alone, or a function called `check_pin` would cost them their line numbers."""
    pieces = _PLACE.split(_shortened(trace))
    return "".join(piece if index % 2 else _clean(piece) for index, piece in enumerate(pieces))


def _shortened(text: str) -> str:
    if len(text) <= MAX_CHARS:
        return text
    # Cut at spaces, so that no part of a key is left to pass for something harmless.
    head, tail = text[: MAX_CHARS // 2].rpartition(" ")[0], text[-MAX_CHARS // 2 :].partition(" ")[2]
    return f"{head} [...] {tail}"


def _escaped(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
