"""Tells whether the words before a number explain it.

A recogniser can make anything of "PIN" or "CVC", so no list of sound-alikes is ever complete. The words that introduce
ordinary numbers are heard well. So a label that is none of those is in doubt, and so is its number.
"""

import re

from antiphon.words.redaction import cues

_MAX_LABEL_WORDS = 4
_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
_BEFORE_LABEL = re.compile(r".*(?:[.,;?!] |\b(?:my|the|our|your|his|her)\b)", re.IGNORECASE | re.DOTALL)
_GLUED_LETTERS = re.compile(r"[A-Za-z]{1,3}(?=\d)")
_SENTENCE = re.compile(r"(?:(?:can|could|may|shall|do|did) )?(?:i|we|you) [a-z]{3}", re.IGNORECASE)
_SPELT = re.compile(r"[A-Z]{2,}|[B-HJ-Z]")

_EMPTY = frozenset(
    """a an the my our your his her it it's its that that's this there there's he she they is was be will would should
    number no yes yeah yep okay ok sure right well so then and or but oh um uh er hi hello please sorry thanks thank you
    actually maybe probably just only i think guess new old other first second last next one""".split()
)
_LEADING_TO_A_VALUE = frozenset(
    "to at for of on in by from about around roughly nearly than under over since until till after before with "
    "plus minus times".split()
)
_EXPLAINING = frozenset(
    """send pay transfer give make need want have has got take add set call dial play go get book buy sell order withdraw
    deposit move wire put owe paid sent spent cost costs said meant say like prefer weigh earn i'm we're am are were what what's how
    morning afternoon evening night noon today tomorrow january february march april may june july august september
    october november december destination location
    age year time day month birthday weight height size length distance speed temperature pressure score rate count
    limit budget salary income rent bill fee fare charge payment loan debt offer quote value maximum minimum
    house flat apartment suite unit floor building office desk street road avenue highway route box zip postcode
    bus train line platform gate seat table terminal channel page chapter section version model item part product serial
    ticket case claim policy account customer member membership employee student patient id receipt confirmation
    reservation parcel package job error status port meter reading mileage plate answer result landline cell fax""".split()
)


def is_in_doubt(text: str, start: int, question: str) -> bool:
    """Whether the number at `start` follows an English label that neither common use nor the question accounts for."""
    label = _label(text, start)
    if not label or not all(map(str.isascii, label)):
        return False
    words = {word.lower() for word in label if word.isupper() or word.lower() not in _LEADING_TO_A_VALUE} - _EMPTY
    asked = {word for word in _WORD.findall(question[-cues.REACH :].lower()) if len(word) > 3}
    ordinary = any(cue.lastgroup == "ordinary" for cue in cues.NUMBER_CUE.finditer(" ".join(label)))
    return bool(words) and not ordinary and words.isdisjoint(_EXPLAINING | asked)


def is_spelt(text: str, start: int) -> bool:
    """Whether the label has letters that were heard one by one, as in "my key IN is"."""
    return any(map(_SPELT.fullmatch, _label(text, start)))


def _label(text: str, start: int) -> list[str]:
    """The subject of "… is 123" anywhere in a turn, or else all the words of a short turn that is no sentence."""
    glued = _GLUED_LETTERS.match(text, start)
    before = text[max(start - cues.REACH, 0) : glued.end() if glued else start]
    words = _WORD.findall(before)
    if words[-1:] == ["is"]:
        words = _WORD.findall(_BEFORE_LABEL.sub("", before, count=1))[:-1]
    elif start > cues.REACH or _LEADING_TO_A_VALUE.intersection(words[-1:]) or _SENTENCE.match(before):
        return []
    return words if len(words) <= _MAX_LABEL_WORDS else []
