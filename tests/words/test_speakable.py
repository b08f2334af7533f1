import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from antiphon.words.language import detect_language
from antiphon.words.speaking.speakable import for_the_ear, visual_parts


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("## **Done** 🎉", "Done"),
        ("It is $40.05.", "It is forty dollars and five cents."),
        ("On 2027-03-04 at 14:30", "On March fourth, twenty twenty-seven at two thirty P M"),
        ("Call 555-0123", "Call five five five, zero one two three"),
        ("Order 4821", "Order four eight two one"),
        ("Seat AB12", "Seat A B, one two"),
        ("Итого 22,01 ₽", "Итого двадцать два рубля одна копейка"),
        ("总共105元", "总共一百零五元"),
    ],
)
def test_text_is_phrased_for_a_listener(written, spoken):
    assert for_the_ear(written, "en") == spoken


def test_links_code_and_tables_are_shown_and_not_said():
    text = "See [the guide](https://a.org/g) or https://a.org/h.\n```\nx = 1\n```\n| a | b |\n"
    assert for_the_ear(text, "en") == "See the guide or the link."
    assert visual_parts(text) == ["https://a.org/g", "https://a.org/h", "```\nx = 1\n```", "| a | b |"]


def test_pronunciations_replace_whole_words():
    assert for_the_ear("SQL, not SQLite", "en", {"sql": "sequel"}) == "sequel, not SQLite"


def test_numbers_in_another_language_are_left_to_the_voice():
    assert for_the_ear("Das macht **3,50**", "de") == "Das macht 3,50"


@settings(deadline=None)
@given(st.text("0129 .,:-+$%/aA", max_size=30), st.sampled_from(["en", "ru", "zh"]))
def test_any_figures_become_words(text, language):
    assert not any(map(str.isdigit, for_the_ear(text, language)))


@pytest.mark.parametrize(
    ("text", "hint", "language"),
    [
        ("Привет, где мой iPhone", "en", "ru"),
        ("你好", "en", "zh"),
        ("What is that?", "ru", "en"),
        ("OK", "ru", "ru"),
        ("42", None, None),
    ],
)
def test_the_hint_holds_until_the_words_say_otherwise(text, hint, language):
    assert detect_language(text, hint) == language
