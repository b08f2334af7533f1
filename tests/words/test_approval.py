import pytest

from antiphon.words.approval import judge_reply

PAYMENT = "Send 40 euros to Anna on Friday?"


@pytest.mark.parametrize(
    "reply",
    "Yes.|yeah that's right thanks|Um, yes please, go ahead!|That works well for me|OK, send it|Да, всё верно|"
    "yes is good|that all checks out|that is the one I want|подтверждаю|好的，没问题|对，确认".split("|"),
)
def test_a_plain_yes_approves_in_any_language(reply):
    assert judge_reply(reply, read_back=PAYMENT, language="de") == "yes"


@pytest.mark.parametrize(
    "reply",
    "yes, make it 45|okay, hang on, don't|yeah no|no|yes, to Bob instead|cancel|да нет|не надо|不对|好的，改成五十".split(
        "|"
    ),
)
def test_a_refusal_or_a_change_is_a_no(reply):
    assert judge_reply(reply, read_back=PAYMENT) == "no"


@pytest.mark.parametrize(
    "reply",
    "|?|sure, is there a fee?|yes?|yesterday's one|is that right|would that work|yes if it's free|yes but|yes, and|yes...|"
    "I'm good, thanks|thanks|mhm|yeah right|please correct|yes 45|yes 👎|yes, send it now|I'm not sure|are you sure|"
    "да, если бесплатно|да ладно|правильно ли|可以吗|对吧|好不好|嗯".split("|"),
)
def test_questions_conditions_and_doubts_are_unclear(reply):
    assert judge_reply(reply, read_back=PAYMENT) == "unclear"


def test_naming_the_action_approves_only_the_action_that_was_read_back():
    assert judge_reply("yes, cancel it", read_back="Cancel your booking?") == "yes"
    assert judge_reply("cancel", read_back="Cancel your booking?") == "unclear"
    assert judge_reply("okay, book it", read_back="Cancel your booking?") != "yes"
    assert judge_reply("yes, cancel it", read_back="Send 40 euros to Cancel Culture Ltd?") != "yes"


@pytest.mark.parametrize(
    "reply",
    "it's okay|it's fine, thanks|that's alright, thank you|that should be right|it seems right|I want to confirm|okay now|"
    "yes..|yeah, sure, right|ну да, конечно|э, да ладно|всё хорошо, спасибо|可以是可以|好是好".split("|"),
)
def test_polite_refusals_guesses_and_sarcasm_in_approving_words_are_unclear(reply):
    assert judge_reply(reply, read_back=PAYMENT) == "unclear"


def test_a_plain_yes_settles_words_that_would_be_unclear_alone():
    assert judge_reply("Yes, it's fine, thanks.", read_back=PAYMENT) == "yes"


@pytest.mark.parametrize(
    ("language", "yes", "no", "unclear"),
    [
        ("de-AT", "Ja, bitte.", "Nein, danke.", "Ja, wenn es nichts kostet."),
        ("es", "Sí, por favor.", "Claro que no.", "Vale, si"),
        ("fr", "Oui, c'est ça.", "Non merci.", "D'accord, mais demain."),
    ],
)
def test_the_languages_of_the_other_voices_have_a_plain_yes_and_no(language, yes, no, unclear):
    assert [judge_reply(reply, language=language) for reply in (yes, no, unclear)] == ["yes", "no", "unclear"]
    assert judge_reply(yes, language="en") == "unclear"


@pytest.mark.parametrize("reply", ["send it", "please pay now", "book it", "отправляйте", "付吧"])
def test_urging_one_action_is_no_yes_to_another(reply):
    assert judge_reply(reply, read_back="May we record this call?") == "unclear"
    assert judge_reply(reply, read_back="Book the table and pay 40 euros?") == "yes"
