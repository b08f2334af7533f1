import pytest

from antiphon.core.alignment import Alignment
from antiphon.core.context import Entry, Message
from antiphon.core.history import History


def aligned(text, *anchors):
    alignment = Alignment()
    alignment.text = text
    for anchor in anchors:
        alignment.anchor(*anchor)
    return alignment


@pytest.mark.parametrize(
    ("audio_ms", "heard"),
    [(0, ""), (250, ""), (300, "One"), (950, "One two."), (1000, "One two."), (2000, "One two. Six ten.")],
)
def test_only_whole_words_count(audio_ms, heard):
    assert aligned("One two. Six ten.", (17, 2000), (8, 800), (8, 1000)).text_at(audio_ms) == heard


def test_past_the_last_anchor_a_slow_speaker_is_assumed():
    assert aligned("word " * 100).text_at(2000) == "word word word word word"


def test_chinese_is_cut_between_characters():
    assert aligned("你好，今天是星期一。", (10, 2000)).text_at(1000) == "你好，今天"


def test_history_is_in_the_order_spoken_and_a_late_correction_replaces_its_entry():
    history = History()
    for name, text, at_ms in [("a", "answer", 500), ("u2", "two", 900), ("u1", "on", 0), ("u1", "one", 0)]:
        history.put(Entry(name, Message("user", text), at_ms, at_ms))
    assert [item.text for item in history.context()] == ["one", "answer", "two"]
