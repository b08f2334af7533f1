"""The facts that are drawn up once a call is over: from the listener's audio, and from the store."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise, zip_longest

from antiphon.core.context import Message
from antiphon.core.replay import first_difference
from antiphon.testing.scenarios.judging.facts import Fact, Record
from antiphon.testing.scenarios.staging.model import render
from antiphon.testing.scenarios.staging.on_disk import TappedStore
from antiphon.testing.scenarios.staging.stage import Stage
from antiphon.testing.tones import Word

JOIN_S = 0.005  # pieces of audio this close together are one sound
COMPARED = ("event", "tool", "commit", "history")
Span = tuple[float, float]


def gather(stage: Stage) -> None:
    _listen(stage)
    _time_waits(stage.record)
    _time_stops(stage.record)
    _compare_floor(stage.record)
    _read_store(stage)
    _replay(stage)


def compare(record: Record, earlier: Sequence[Fact]) -> None:
    """Note where this run first differs from another, whose times are on its own scenario's clock."""
    own = [(fact.starts - record.zero, fact) for fact in record.facts]
    traces = (
        sorted((round(at, 2), fact.kind, fact.text) for at, fact in facts if fact.kind in COMPARED)
        for facts in (own, [(fact.starts, fact) for fact in earlier])
    )
    for now, before in zip_longest(*traces):
        if now != before:
            moment = record.zero + min(each[0] for each in (now, before) if each)
            record.add("difference", f"{now or 'nothing'} in place of {before or 'nothing'}", (moment, moment))
            return


def _listen(stage: Stage) -> None:
    record = stage.record
    responses: dict[str, list[Span]] = {}
    heard: defaultdict[str, Counter[Word]] = defaultdict(Counter)
    for caller in stage.callers:
        caller.understand()
        for response_id, shares in caller.words.items():
            heard[response_id].update(shares)
        for sound in caller.sounds:
            span = caller.began + sound.start_s, caller.began + sound.end_s
            responses.setdefault(sound.response_id, []).append(span)
        for kind, moments in (("clear", caller.cleared_at_s), ("closed", [caller.closed_at_s])):
            for moment in filter(None, moments):
                record.add(kind, "", (caller.began + moment,) * 2)
    told = {event.fields["response_id"]: event.fields for event in record.of("event", "assistant.turn.ended")}
    for response_id, pieces in responses.items():
        spans = _joined(pieces)
        for span in spans:
            record.add("sound", "", span, id=response_id)
        shares = heard[response_id]
        words = [word for word, share in shares.items() if share >= 0.5]
        text, whole = (
            " ".join(word.text for word in words),
            " ".join(line for line, _ in groupby(w.line for w in shares)),
        )
        if stage.setup.live or told.get(response_id, {}).get("kind") == "apology":
            # A real voice carries no code, so here the session's own word is taken.
            text, whole = (told.get(response_id, {}).get(key, "") for key in ("heard_text", "generated_text"))
            shares, words = Counter(), []
        record.add(
            "speech",
            text,
            (spans[0][0], spans[-1][1]),
            id=response_id,
            of=whole,
            seconds=sum(end - start for start, end in spans),
            words=len(text.split()),
            gap=max((after[0] - before[1] for before, after in pairwise(spans)), default=0.0),
            repeated=sum(share >= 1.5 for share in shares.values()),
            skipped=sum(
                after.place - before.place - 1
                if after.line == before.line
                else after.place + len(before.line.split()) - before.place - 1
                for before, after in pairwise(words)
            )
            + (words[0].place if words else 0),
        )


def _joined(spans: Sequence[Span]) -> list[Span]:
    joined = [spans[0]]
    for start, end in spans[1:]:
        if start - joined[-1][1] < JOIN_S:
            joined[-1] = joined[-1][0], end
        else:
            joined.append((start, end))
    return joined


def _time_waits(record: Record) -> None:
    """From the end of the caller's words to each first sound that the session times, or that answers them first."""
    reports = {event.fields["response_id"]: event.fields for event in record.of("event", "assistant.audio.started")}
    endings = {event.fields["response_id"]: event.fields for event in record.of("event", "assistant.turn.ended")}
    lines, answered = [line for line in record.of("line") if line.text], None
    for speech in record.of("speech"):
        report = reports.get(speech.fields["id"], {})
        line = next((line for line in reversed(lines) if line.ends <= speech.starts), None)
        if line is None or (line is answered and report.get("wait_ms") is None):
            continue
        answered, seconds = line, speech.starts - line.ends
        wait = record.add("wait", line.text, (line.ends, speech.starts), kind=report.get("kind"), seconds=seconds)
        if (wait_ms := report.get("wait_ms")) is not None:
            # The report at a response's end is the one that includes the line.
            reported = (endings.get(speech.fields["id"], {}).get("wait_ms") or wait_ms) / 1000
            unexplained = reported - sum(report["stages"].values()) / 1000
            wait.fields |= {"reported": reported, "error": abs(reported - seconds), "unexplained": unexplained}


def _time_stops(record: Record) -> None:
    """From the caller's first sound over the agent to silence, where that came before the caller had finished."""
    sounds, pauses = record.of("sound"), record.of("event", "assistant.paused")
    for line in record.of("line"):
        if sound := next((sound for sound in sounds if sound.starts < line.starts < sound.ends), None):
            seconds = sound.ends - line.starts
            stop = record.add("stop", line.text, (line.starts, sound.ends), seconds=seconds)
            if pause := next((pause for pause in pauses if line.starts <= pause.starts <= line.ends), None):
                reported = pause.fields["stop_ms"] / 1000
                stop.fields |= {"reported": reported, "error": abs(reported - seconds)}


def _compare_floor(record: Record) -> None:
    """The stretches in which the agent was shown as speaking, and was silent."""
    sounds = record.of("sound")
    for shown, following in pairwise([*record.of("event", "floor.changed"), *record.of("closed")[-1:]]):
        if shown.fields["floor"] == "agent":
            since = shown.starts
            during = [sound for sound in sounds if sound.ends > since and sound.starts < following.starts]
            for sound in (*during, following):
                if sound.starts - since > JOIN_S:
                    record.add("mismatch", "", (since, sound.starts))
                since = sound.ends


def _read_store(stage: Stage) -> None:
    record, log = stage.record, stage.store.logs[stage.session.id]
    origin = record.of("event", "session.started")[0].starts
    entries = sorted(log.entries.values(), key=lambda entry: entry.started_ms)
    if isinstance(stage.store, TappedStore):
        disk = stage.store.write_out(stage.session.id)
        entries = disk.entries
        record.add("stored", disk.files)
    for at_ms, pcm, rate in log.audio:
        seconds = len(pcm) / 4 / rate
        record.add("recording", "", (origin + at_ms / 1000, origin + at_ms / 1000 + seconds), seconds=seconds)
    for entry in entries:
        item = entry.item
        role, text = (item.role, item.text) if isinstance(item, Message) else ("tool", item.output)
        span = origin + entry.started_ms / 1000, origin + entry.ended_ms / 1000
        flags = {"interrupted": entry.interrupted, "estimated": entry.estimated}
        record.add("entry", text, span, role=role, words=len(text.split()), **flags)
    record.add("history", render([entry.item for entry in entries]), reason=log.end_reason)
    for operation in stage.store.ledger.operations.values():
        names = ("arguments", "state", "read_back", "approval", "output", "settled_by")
        span = operation.created_at, operation.updated_at
        record.add("operation", operation.tool, span, **{name: getattr(operation, name) for name in names})


def _replay(stage: Stage) -> None:
    """The speed is a multiple of real time, by the processor's own clock, so that other work does not lower it."""
    journal = stage.store.logs[stage.session.id].records
    for _ in range(stage.run.replays):
        began = time.thread_time()
        difference = first_difference(journal)
        speed = journal[-1][0] / 1000 / max(1e-6, time.thread_time() - began)
        stage.record.add("replay", f"differs: {difference}" if difference else "same", speed=speed)
