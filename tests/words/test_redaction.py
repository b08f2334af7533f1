import pytest

from antiphon.words.redaction import MASK, find_secrets, redact, redact_turns


@pytest.mark.parametrize(
    ("before", "secret"),
    [
        ("Use ", "4242 4242 4242 4242"),
        ("Use ", "4242-4242-4242-4243"),
        ("Use ", "four oh one two, um, double eight double eight, eighty-eight eighty-eight, one double eight one"),
        ("The CVV is ", "one two three"),
        ("My password is ", "blue horse. Seven"),
        ("The passwords ", "tulip 82"),
        ("", "CVC746"),
        ("Failed with ", "sk-" + "a1" * 12),
        ("Код из смс ", "сорок два семнадцать"),
        ("验证码是", "幺二三四五六"),
    ],
)
def test_a_secret_is_masked(before, secret):
    assert redact(before + secret) == before + MASK


@pytest.mark.parametrize(
    "text",
    "Call +44 20 7946 0958|Charge my card 1500 euros|2027-03-04 09:03:58.123|Order 112-1234567-1234567|"
    "My zip code is 94110|The card ending in 4242|My password is not working".split("|"),
)
def test_ordinary_values_survive(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("question", "answer"), [("The code we sent to your phone?", "481 516"), ("What is your password?", "tulip")]
)
def test_the_question_shows_that_the_answer_is_secret(question, answer):
    assert redact_turns([("assistant", question), ("user", answer)], closed=True) == [question, MASK]


def test_a_card_spread_over_turns_is_masked_with_its_echo():
    turns = [("user", "It's four two four two 4242"), ("assistant", "42424242, go on."), ("user", "4242 4242, thanks")]
    assert redact_turns(turns, closed=True) == [f"It's {MASK}", f"{MASK}, go on.", f"{MASK}, thanks"]


def test_trailing_digits_are_held_until_the_next_turn_explains_them():
    turns = [("user", "It's 555 0123")]
    assert redact_turns(turns, closed=False) == [f"It's {MASK}"]
    assert redact_turns([*turns, ("user", "That is my landline")], closed=False)[0] == "It's 555 0123"


def test_a_code_that_the_recogniser_wrote_as_a_decimal_is_masked():
    assert redact("My PIN is 37.86.") == f"My PIN is {MASK}."


def test_a_new_question_ends_the_request_for_a_secret():
    turns = [("assistant", "Your PIN?"), ("user", "1234"), ("assistant", "What shall I send?"), ("user", "250")]
    assert redact_turns(turns, closed=True)[1::2] == [MASK, "250"]


@pytest.mark.parametrize("text", ["CVC-739", "My pen is 4821.", "The Paxwords tulip 5", "The security coat is 312"])
def test_a_cue_that_the_recogniser_garbled_still_counts(text):
    assert not any(map(str.isdigit, redact(text)))


def test_a_card_that_the_recogniser_wrote_as_prices_and_stray_words_is_masked():
    said = ["Pay with $42.42, $18.46.", "then double-mino-7", "86.58"]
    turns = [turn for text in said for turn in (("assistant", "Go on."), ("user", text))]
    assert redact_turns(turns, closed=True)[1::2] == [f"Pay with {MASK}", f"then {MASK}", MASK]


@pytest.mark.parametrize(
    "text",
    [
        "I see on my card $62.48 and $18.46",
        "Try 3:30, 4:15, 5:00, 5:45 or 6:30",
        "My plan is 2027 or later",
        "415 555 0123 or 415 555 0199",
    ],
)
def test_lists_of_amounts_and_times_survive(text):
    assert redact(text) == text


def test_a_password_is_masked_where_the_agent_repeats_it():
    turns = [("user", "My password is tulip 82"), ("assistant", "I heard Tulip-82, thanks.")]
    assert redact_turns(turns, closed=True)[1] == f"I heard {MASK}, thanks."


def heard(*turns):
    return redact_turns([(("user", "assistant")[i % 2], text) for i, text in enumerate(turns)], closed=True)


@pytest.mark.parametrize(
    ("before", "secret"),
    [
        ("My key IN is ", "1834"),
        ("My TIN is ", "1990"),
        ("Bipascote is ", "976 and then 749"),
        ("Save a C-", "443"),
        ("I want my balance, my Tiant number is ", "242691"),
        ("The PIN is ", "for heat 239"),
        ("The security code is ", "double-line-7"),
        ("Password, ", "blue horse 55"),
        ("", "CVCO36"),
        ("The Passbirds ", "Winter 62"),
        ("The card number is ", "6224 0026 and then 43rd of 4, 0934"),
        ("The code is ", "2double 1 913M4"),
        ("Use ", "5 or 722409 and then 3041061"),
        ("Use ", "4O0404-3275-91-UM-3679"),
    ],
)
def test_a_secret_is_masked_whatever_the_recogniser_made_of_its_label(before, secret):
    assert heard(before + secret) == [before + MASK]


def test_an_answer_to_a_request_for_a_code_is_masked_with_its_stray_words():
    assert heard("Hello", "Your PIN, please.", "Sure, hate 71 arm 87")[2] == f"Sure, {MASK}"


@pytest.mark.parametrize(
    "text",
    "Send Anna 481|It's 2741|My salary is 41250|My overdraft is 1500|The vintage is 1998|Raise it to 475|Can I borrow 429?|My locker is 2,297|"
    "The overdraft is $475|I changed my password on March 3|Evening at 7 15".split("|"),
)
def test_a_number_that_its_words_explain_survives(text):
    assert heard(text) == [text]


def test_the_question_explains_an_uncommon_label():
    assert heard("Hello", "Which locker is yours?", "My locker is 418")[2] == "My locker is 418"


def test_doubt_stays_out_of_written_text_and_of_the_ledger():
    assert redact("overdraft is 475") == "overdraft is 475"
    assert find_secrets([("user", "My overdraft is 475")]) == set()
