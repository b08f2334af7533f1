import pytest

from antiphon.words.overlap import judge_overlap


@pytest.mark.parametrize(
    "text",
    ["", " ... ", "[BLANK_AUDIO]", "(coughs)", "*clears throat*", "♪ ♪", "Ahem.", "Ha ha ha!", "Кхм.", "（咳嗽）"],
)
def test_sounds_are_nothing(text):
    assert judge_overlap(text) == "nothing"


@pytest.mark.parametrize(
    "text",
    [
        *["Mm-hmm.", "mhm", "Mmm", "Uh-huh.", "'kay", "O.K.", "Yeah, yeah, yeah.", "Oh, I see.", "That’s right."],
        *["(laughs) Okay!", "Угу.", "Да-да, понятно.", "嗯嗯", "好的，明白了。", "对对对", "谢谢"],
    ],
)
def test_nods_are_backchannels(text):
    assert judge_overlap(text) == "backchannel"


@pytest.mark.parametrize(
    "text",
    [
        *[
            "Stop.",
            "STOP STOP STOP",
            "Okay, stop.",
            "No, wait!",
            "Hold on a second, please.",
            "Could you be quiet?",
            "Shh",
        ],
        *["Стоп!", "Подождите, пожалуйста.", "Всё, хватит.", "停", "等一下", "别说了", "请等等"],
    ],
)
def test_a_bare_request_for_silence_is_a_stop(text):
    assert judge_overlap(text) == "stop"


@pytest.mark.parametrize(
    "text",
    [
        *["No.", "Yeah, but", "What?", "Sorry?", "Don't stop.", "Stop the payment.", "Wait, the other clinic."],
        *[
            "Okay, Tuesday.",
            "Coughing.",
            "(415)",
            "Нет.",
            "Да, но завтра.",
            "不对",
            "等一下，我要改时间",
            "Nein, morgen.",
        ],
        "m" * 100_000 + " cancel",
    ],
    ids=lambda text: text[:24],
)
def test_anything_with_more_to_it_is_speech(text):
    assert judge_overlap(text) == "speech"
