import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from antiphon.words.speaking.chunking import Chunker


def pieces(deltas):
    chunker = Chunker()
    return [piece for delta in deltas for piece in chunker.push(delta)] + chunker.flush()


@pytest.mark.parametrize("opening", ["Sure.", "Of course,", "Хорошо!", "好的，"])
def test_the_opening_leaves_without_waiting_for_another_token(opening):
    assert Chunker().push(opening) == [opening]


@pytest.mark.parametrize("opening", ["It costs 40.", "That is 1,", "Ask Dr.", "Visit example.", "Run `make."])
def test_a_stop_that_may_belong_to_a_value_waits(opening):
    assert Chunker().push(opening) == []


def test_later_pieces_are_whole_sentences():
    assert pieces("Well, Dr. Lee is in, and free. It is 3.50. Bye") == [
        "Well,",
        " Dr. Lee is in, and free.",
        " It is 3.50.",
        " Bye",
    ]


def test_a_long_opening_breaks_before_a_phrase():
    assert pieces("I can certainly help you with that today")[0] == "I can certainly help you"


@pytest.mark.parametrize(
    "value",
    [
        "one hundred and five",
        "March 4, 2027",
        "40 euros and 5 cents",
        "https://a.org/b?c=1",
        "```\na. B\n\nc\n```",
        "‹a. B, c›",
    ],
)
def test_values_links_and_code_stay_whole(value):
    assert any(value in piece for piece in pieces(f"The thing you wanted is {value} as agreed."))


@settings(deadline=None)
@given(st.lists(st.text("aB1 .,?\n`[]|‹›。，好", max_size=8)))
def test_pieces_join_to_the_input(deltas):
    assert "".join(pieces(deltas)) == "".join(deltas)
