"""Counts the digits that somebody has said, however the recogniser wrote them."""

import re


def _table(*rows: tuple[int, str]) -> dict[str, int]:
    return {word: value for value, words in rows for word in words.split()}


VALUES = _table(
    (0, "zero nought ноль нуль 零 〇"),
    (1, "one один одна 一 幺"),
    (2, "two два две двух 二 两"),
    (3, "three три трех 三"),
    (4, "four четыре четырех 四"),
    (5, "five пять пяти 五"),
    (6, "six шесть шести 六"),
    (7, "seven семь семи 七"),
    (8, "eight восемь восьми 八"),
    (9, "nine девять девяти 九"),
    (10, "ten десять десяти 十"),
    (11, "eleven одиннадцать"),
    (12, "twelve двенадцать"),
    (13, "thirteen тринадцать"),
    (14, "fourteen четырнадцать"),
    (15, "fifteen пятнадцать"),
    (16, "sixteen шестнадцать"),
    (17, "seventeen семнадцать"),
    (18, "eighteen восемнадцать"),
    (19, "nineteen девятнадцать"),
    (20, "twenty двадцать"),
    (30, "thirty тридцать"),
    (40, "forty сорок"),
    (50, "fifty пятьдесят"),
    (60, "sixty шестьдесят"),
    (70, "seventy семьдесят"),
    (80, "eighty восемьдесят"),
    (90, "ninety девяносто"),
    (100, "сто"),
    (200, "двести"),
    (300, "триста"),
    (400, "четыреста"),
    (500, "пятьсот"),
    (600, "шестьсот"),
    (700, "семьсот"),
    (800, "восемьсот"),
    (900, "девятьсот"),
)
# Words that are digits only among other digits: "double four" is two of them, and "eight hundred" three.
_EXTRA_DIGITS = _table((1, "oh o double"), (2, "triple treble hundred"), (3, "thousand"))
_WITHIN_A_NUMBER = frozenset({"and", "dash", "hyphen", "then", "uh", "um", "er", "э", "эм", "呃", "嗯"})


def split_words(text: str) -> list[str]:
    """Runs of digits, runs of letters, and single Chinese characters."""
    return re.findall(r"\d+|[\u4e00-\u9fff]|[^\W\d_\u4e00-\u9fff]+", text.lower().replace("ё", "е"))


def is_number(word: str) -> bool:
    return word.isdecimal() or word in VALUES


def trailing_digits(words: list[str]) -> str:
    """The digits with which these words end. Those implied by "double" or "hundred" are given as zeros."""
    digits, round_places = "", 0
    for word in words:
        if word in VALUES:
            said = str(VALUES[word])
            # "Twenty" then "five" is 25, not 205.
            fills = VALUES[word] > 0 and len(said) <= round_places
            digits = (digits[: -len(said)] if fills else digits) + said
            round_places = len(said) - len(said.rstrip("0")) if VALUES[word] >= 20 else 0
        elif word.isdecimal():
            digits, round_places = digits + word, 0
        elif word in _EXTRA_DIGITS:
            digits, round_places = digits + "0" * _EXTRA_DIGITS[word], 0
        elif word not in _WITHIN_A_NUMBER:
            digits, round_places = "", 0
    return digits
