import pytest

from antiphon.words.speaking.read_back import render_read_back, says_the_same
from antiphon.words.speaking.speakable import for_the_ear


def test_arguments_that_the_template_omits_are_read_too():
    text = render_read_back("Send {euros} euros?", "pay", {"euros": 40, "payee": "Anna"}, "en")
    assert text == "Send 40 euros? With payee: Anna. Shall I go ahead?"


def test_a_tool_without_a_template_is_described():
    assert render_read_back(None, "book_table", {"guests": 2}, "ru") == "Book table: guests: 2. Подтверждаете?"


def test_a_format_never_rounds():
    assert render_read_back("{a:.2f} {b:.2f}", "pay", {"a": 1.005, "b": 1.5}, "en") == "1.005 1.50"


@pytest.mark.parametrize(
    ("value", "heard"),
    [
        ("https://a.org/x", "a dot org slash x"),
        ("<b>", "less-than sign b"),
        ("{pin}", "bracket pin"),
        ("a›```b", "grave accent, B"),
    ],
)
def test_a_value_is_never_taken_for_markup_or_a_field(value, heard):
    assert heard in for_the_ear(render_read_back("Post {note}?", "post", {"note": value}, "en"), "en")


def test_sensitive_values_show_their_last_digits_at_most():
    arguments = {"card": "4242 4242 4242 1881", "pin": "1234"}
    text = render_read_back("Card {card}, PIN {pin}?", "pay", arguments, "en", sensitive=arguments)
    assert text == "Card ending in 1881, PIN hidden?"


@pytest.mark.parametrize(
    ("spoken", "same"),
    [
        ("Okay, send forty-five euros and fifty cents to Anna on the 4th of March, 2027.", True),
        ("send €45.50 to anna on March fourth two thousand and twenty-seven", True),
        ("Send €54.50 to Anna on March 4, 2027?", False),
        ("Send $45.50 to Anna on March 4, 2027?", False),
        ("Send €45.50 to Hanna on March 4, 2027?", False),
        ("Send €45.50 to Anna?", False),
    ],
)
def test_a_transcript_may_differ_in_spelling_but_not_in_values(spoken, same):
    assert says_the_same("Send 45.5 euros to Anna on 2027-03-04?", spoken, "en") is same


def test_transcripts_in_russian_and_chinese():
    assert says_the_same("Перевести 45 евро?", "перевести сорок пять евро", "ru")
    assert says_the_same("转账200元？", "转账两百元", "zh")
    assert not says_the_same("转账200元？", "转账二十元", "zh")
