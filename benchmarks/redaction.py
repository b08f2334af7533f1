"""Counts generated secrets that are masked and ordinary turns that are altered: python -m benchmarks.redaction"""

import argparse
import asyncio
import gzip
import json
import random
import re
import string
from collections import Counter
from itertools import cycle, product
from pathlib import Path

from num2words import num2words
from stdnum import luhn

from antiphon.audio.resampling import resample
from antiphon.models.piper import DEFAULT_VOICES, PiperSpeaker
from antiphon.models.settings import PiperSettings, WhisperSettings
from antiphon.models.whisper import WhisperRecogniser
from antiphon.ports.models import Utterance
from antiphon.words.number_words import CARDINALS
from antiphon.words.redaction import MASK, redact_turns

NEUTRAL_QUESTION = "How can I help?"
# For each kind: what the agent may ask, and how the caller may introduce the secret unasked.
PROMPTS = {
    "card": (
        ["What is the card number?", "Read me the long number, please.", "Which card would you like to pay with?"],
        ["My card is", "Use", "Pay with", "Charge", "My credit card number is", "It is a Visa,", "The long number is"],
    ),
    "security code": (
        ["And the three digits on the back?", "What's the CVV?", "Could I take the security number?"],
        ["The security code is", "CVC", "My CVV is", "The digits on the back are", "The CVC number is"],
    ),
    "one-time code": (
        ["Read me the code we sent to your phone.", "Your PIN, please.", "Please say your one-time passcode."],
        ["The code is", "My PIN is", "Okay, the PIN is", "My card PIN is", "Verification code", "My secret code is",
         "The one-time passcode is", "I am locked out, and my PIN is"],
    ),
    "password": (
        ["What is your password?", "Please spell your password.", "May I have your account password?"],
        ["My password is", "The password's", "The online password is", "My passphrase is"],
    ),
    "key": (["What is your API key?"], ["The API key is", "I am using"]),
}  # fmt: skip
# Said unasked, with a number that is no secret.
ORDINARY = [
    "Send {} euros to Anna", "Change it to {}", "My booking reference is {}", "It's number {} Mill Lane",
    "The deposit is {}", "Move {} into savings", "It was roughly {}", "I'm in room {}", "My account number is {}",
    "They offered me {}", "We need {} more", "My badge is {}", "The distance is {}", "Could you refund {}",
    "Top up {}", "I still owe {}", "The premium is {}", "Withdraw {}", "About {} guests are coming", "Stand {}",
]  # fmt: skip


def dictate(digits, rng, style):
    if style == "figures":
        return digits
    if style == "pairs" and len(digits) % 2 == 0 and "0" not in digits[::2]:
        return " ".join(num2words(int(digits[i : i + 2])) for i in range(0, len(digits), 2))
    words = []
    for digit in digits:
        word = rng.choice(["oh", "zero"]) if digit == "0" else num2words(int(digit))
        words.append(f"double {words.pop()}" if words[-1:] == [word] and rng.random() < 0.7 else word)
    return " ".join(words)


def pieces_of(kind, rng):
    if kind == "password":
        words = rng.choice(["Tulip", "blue horse", "capital K river", "Winter", "green apple pie"])
        return [f"{words} {rng.randrange(100)}"]
    if kind == "key":
        return [rng.choice(["sk-", "ghp_", "AIza"]) + "".join(rng.choices(string.ascii_letters + string.digits, k=32))]
    if kind == "card":
        prefix, length = rng.choice([("4", 16), ("51", 16), ("37", 15), ("62", 16)])
        digits = prefix + "".join(rng.choices(string.digits, k=length - len(prefix) - 1))
        digits += luhn.calc_check_digit(digits)
    else:
        digits = "".join(rng.choices(string.digits, k=3 if kind == "security code" else rng.choice([4, 6])))
    size, style = 3 if len(digits) == 6 else 4, rng.choice(["figures", "words", "words", "pairs"])
    return [dictate(digits[i : i + size], rng, style) for i in range(0, len(digits), size)]


def generate(rng):
    """A kind, and exchanges of (the agent's words, the caller's lead-in, the secret part)."""
    kind = rng.choices(list(PROMPTS), [5, 1.5, 2, 1, 0.5])[0]
    questions, lead_ins = PROMPTS[kind]
    first, *rest = pieces_of(kind, rng)
    asked = rng.random() < 0.5
    lead_in = rng.choice(["", "It's", "Sure,"] if asked else lead_ins)
    exchanges = [[rng.choice(questions) if asked else NEUTRAL_QUESTION, lead_in, first]]
    for piece in rest:
        if rng.random() < 0.25:
            exchanges.append([rng.choice(["Go on.", "Mm-hm.", ""]), rng.choice(["", "", "Then"]), piece])
        else:
            exchanges[-1][2] += rng.choice([" ", ", ", "... ", ", um, ", " and then ", ". "]) + piece
    return kind, exchanges


def is_masked(exchanges, said, spare_words=0):
    """Nothing but masks may be left of the caller's turns, beyond as many words as the lead-in had.

    A lead-in can be heard as more words than it has ("my key IN is"). `spare_words` allows for that, so long as none of
    those that are left is a number or a word of the secret.
    """
    turns = [
        turn
        for (agent, *_), text in zip(exchanges, said, strict=True)
        for turn in (("assistant", agent), ("user", text))
    ]
    for (_, lead_in, secret), text in zip(exchanges, redact_turns(turns, closed=True)[1::2], strict=True):
        before, mask, after = text.partition(MASK)
        left_after = any(character.isalnum() for character in after.replace(MASK, ""))
        extra = len(before.split()) - len(lead_in.split())
        if not mask or left_after or extra > spare_words or any(map(str.isdigit, before)):
            return False
        if extra > 0 and {*CARDINALS, *words_of(secret)} & words_of(before):
            return False
    return True


def words_of(text):
    return set(re.findall(r"[a-z]+", text.lower())) - {"and", "then", "um"}


def written(exchanges):
    return [f"{lead_in} {secret}".strip() for _, lead_in, secret in exchanges]


async def through_speech(scripts, voices):
    """What is heard of each list of lines. The voices take turns, on a telephone line and on a wide one."""
    speakers = [PiperSpeaker(PiperSettings(voice=voice, threads=1)) for voice in voices]
    recogniser = WhisperRecogniser(WhisperSettings(threads=1))

    async def heard(text, rate, speaker):
        speech = [part async for part in speaker.speak(text, "en")]
        pcm = resample(b"".join(part.pcm for part in speech), speech[0].rate, rate)
        return (await recogniser.transcribe(Utterance(pcm, rate, "en"))).text

    lines = cycle(product((8000, 16000), speakers))
    return [[await heard(text, *line) for text in script] for script, line in zip(scripts, lines, strict=False)]


def score(cases, transcripts):
    heard = [(turns, said) for (_, turns), said in zip(cases, transcripts, strict=True)]
    missed = [(written(turns), said) for turns, said in heard if not is_masked(turns, said, spare_words=2)]
    return {
        "secrets": len(cases),
        "masked": len(cases) - len(missed),
        "masked_with_no_spare_word": sum(is_masked(turns, said) for turns, said in heard),
        "missed": missed[:20],
    }


def score_ordinary(texts):
    altered = [text for text in texts if MASK in redact_turns([("user", text)], closed=True)[0]]
    return {"sentences": len(texts), "altered": len(altered), "examples": altered[:20]}


def altered_turns(data, step):
    turns, altered = Counter(), Counter()
    for name, context, field in (("turn_ends", "context", "text"), ("confirmations", "read_back", "reply")):
        with gzip.open(data / f"{name}.jsonl.gz") as lines:
            for row in map(json.loads, list(lines)[::step]):
                exchange = [("assistant", row[context]), ("user", row[field])]
                turns[row["source"]] += 1
                altered[row["source"]] += redact_turns(exchange, closed=True)[1] != row[field]
    return {"turns": turns.total(), "altered": altered.total(), "altered_by_source": altered}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder that holds the dialogue files")
    parser.add_argument("--speech", type=int, default=0, metavar="N", help="pass N secrets through Piper and Whisper")
    parser.add_argument("--voices", nargs="+", default=[DEFAULT_VOICES["fast"]], metavar="VOICE")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quick", action="store_true", help="read every tenth dialogue turn")
    options = parser.parse_args()
    rng = random.Random(options.seed)
    cases = [generate(rng) for _ in range(1000)]
    report = {"as_text": score(cases, [written(exchanges) for _, exchanges in cases])}
    if options.speech:
        # A synthesiser reads "4242" as a quantity and a key as noise, which no caller does.
        sayable = [c for c in cases if c[0] == "password" or not any(map(str.isdigit, "".join(written(c[1]))))]
        spoken = [case for case in sayable if case[0] != "key"][: options.speech]
        scripts = [written(exchanges) for _, exchanges in spoken]
        ordinary = [[sentence.format(num2words(rng.randrange(100, 3000)))] for sentence in ORDINARY * 3]
        heard = asyncio.run(through_speech(scripts + ordinary, options.voices))
        report["through_speech"] = score(spoken, heard[: len(scripts)])
        report["ordinary_through_speech"] = score_ordinary([text for [text] in heard[len(scripts) :]])
    if options.data:
        report["ordinary"] = altered_turns(options.data, 10 if options.quick else 1)
    print(json.dumps(report))


if __name__ == "__main__":
    main()
