"""Reads numbers that are written as words."""

from collections.abc import Iterable, Mapping


def _count(words: str, start: int, step: int = 1) -> dict[str, int]:
    return {form: start + i * step for i, forms in enumerate(words.split()) for form in forms.split("/")}


CARDINALS = {
    **_count("zero/nought one two three four five six seven eight nine ten eleven twelve thirteen fourteen", 0),
    **_count("fifteen sixteen seventeen eighteen nineteen", 15),
    **_count("twenty thirty forty fifty sixty seventy eighty ninety hundred", 20, 10),
    **_count("ноль/нуль один/одна/одно два/две три четыре пять шесть семь восемь девять десять одиннадцать", 0),
    **_count("двенадцать тринадцать четырнадцать пятнадцать шестнадцать семнадцать восемнадцать девятнадцать", 12),
    **_count("двадцать тридцать сорок пятьдесят шестьдесят семьдесят восемьдесят девяносто", 20, 10),
    **_count("сто двести триста четыреста пятьсот шестьсот семьсот восемьсот девятьсот", 100, 100),
    **dict.fromkeys(("thousand", "тысяча", "тысячи", "тысяч", "тысячу"), 10**3),
    **dict.fromkeys(("million", "миллион", "миллиона", "миллионов"), 10**6),
    **dict.fromkeys(("billion", "миллиард", "миллиарда", "миллиардов"), 10**9),
}
HAN_DIGITS = _count("零/〇 一/幺 二/两 三 四 五 六 七 八 九", 0)


def digits_of(words: Iterable[str], lexicon: Mapping[str, int] = CARDINALS) -> str:
    """The digits that a run of number words stands for: "forty two" and "four two" are both "42"."""
    digits: list[str] = []
    total = group = 0
    room = 0  # The next word continues the number only if it is smaller than this.
    for word in words:
        value = lexicon[word]
        if room and word == "hundred" and 0 < group < 100:
            group, room = group * 100, 100
        elif room and value >= 1000 and group and (not total or value < total):
            total, group, room = total + group * value, 0, 1000
        else:
            if not 0 < value < room:
                if room:
                    digits.append(str(total + group))
                total = group = 0
            if value >= 1000:
                total, room = value, 1000
            else:
                group += value
                room = 100 if value >= 100 else 10 if value >= 20 else 1
    if room:
        digits.append(str(total + group))
    return "".join(digits)
