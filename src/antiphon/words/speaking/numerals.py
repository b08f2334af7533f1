"""Numbers, money, dates and times as words. The libraries load on first use."""

from dataclasses import dataclass
from datetime import date

LANGUAGES = ("en", "ru", "zh")
# Nobody follows a longer number as one quantity.
MAX_CARDINAL_DIGITS = 15

_DIGIT_NAMES = {
    "en": "zero one two three four five six seven eight nine".split(),
    "ru": "ноль один два три четыре пять шесть семь восемь девять".split(),
    "zh": list("零一二三四五六七八九"),
}
_POINT = {"en": " point ", "ru": " запятая ", "zh": "点"}


@dataclass(frozen=True)
class Currency:
    """Its signs and written names as a pattern, and by language its "unit forms/hundredth forms"."""

    written: str
    en: str
    ru: str
    zh: str


CURRENCIES = (
    Currency(r"\$|USD|dollars?|доллар(?:а|ов)?|美元", "dollar dollars/cent cents", "доллар доллара долларов/цент цента центов", "美元"),
    Currency("€|EUR|euros?|евро|欧元", "euro euros/cent cents", "евро/цент цента центов", "欧元"),
    Currency("£|GBP|英镑", "pound pounds/penny pence", "фунт фунта фунтов/пенс пенса пенсов", "英镑"),
    Currency(r"₽|RUB|рубл[ьяей]+|руб\.?|卢布", "rouble roubles/kopeck kopecks", "рубль рубля рублей/копейка копейки копеек", "卢布"),
    Currency("[¥￥]|CNY|RMB|yuan|元", "yuan/fen", "юань юаня юаней/фэнь фэня фэней", "元"),
)  # fmt: skip


def _words(number: int, language: str, **form: str) -> str:
    if language == "zh":
        from cn2an import an2cn

        return str(an2cn(number))
    from num2words import num2words

    return str(num2words(number, lang=language, **form)).replace(",", "")


def say_digits(digits: str, language: str) -> str:
    """One digit at a time, with a pause after every three or four."""
    size = 3 if len(digits) % 4 == 1 or len(digits) == 6 else 4
    names = [_DIGIT_NAMES[language][int(digit)] for digit in digits]
    space, pause = ("", "，") if language == "zh" else (" ", ", ")
    return pause.join(space.join(names[i : i + size]) for i in range(0, len(names), size))


def say_number(whole: str, fraction: str, language: str) -> str:
    """Every written digit is kept: nothing is rounded."""
    spoken = say_digits(whole, language) if len(whole) > MAX_CARDINAL_DIGITS else _words(int(whole), language)
    return spoken + _POINT[language] + say_digits(fraction, language) if fraction else spoken


def say_ordinal(number: int, language: str, **form: str) -> str:
    return _words(number, language, to="ordinal", **form)


def say_year(year: int, language: str) -> str:
    return _words(year, "en", to="year") if language == "en" else say_digits(str(year), language)


def inflect(forms: str, whole: str, fraction: str, language: str) -> str:
    """The form that agrees with a number, out of "one other" in English and "one few many" in Russian."""
    from babel import Locale

    options = forms.split()
    plural = "other" if fraction or len(whole) > MAX_CARDINAL_DIGITS else Locale(language).plural_form(int(whole))
    return options[min({"one": 0, "many": 2}.get(plural, 1), len(options) - 1)]


def say_money(whole: str, fraction: str, currency: Currency, language: str) -> str:
    fraction = fraction.rstrip("0")
    if language == "zh":
        return say_number(whole, fraction, language) + currency.zh
    unit, hundredth = (currency.ru if language == "ru" else currency.en).split("/")
    if len(fraction) not in (1, 2):
        return f"{say_number(whole, fraction, language)} {inflect(unit, whole, fraction, language)}"
    cents = int(fraction.ljust(2, "0"))
    form = {"gender": "f"} if hundredth.startswith("копейка") else {}
    small = f"{_words(cents, language, **form)} {inflect(hundredth, str(cents), '', language)}"
    if not whole.strip("0"):
        return small
    return say_money(whole, "", currency, language) + (" and " if language == "en" else " ") + small


def say_date(day: date, language: str) -> str:
    from babel.dates import format_date

    if language == "zh":
        return f"{say_year(day.year, 'zh')}年{_words(day.month, 'zh')}月{_words(day.day, 'zh')}日"
    month = format_date(day, "MMMM", locale=language)
    if language == "ru":
        return f"{say_ordinal(day.day, 'ru', gender='n')} {month} {say_ordinal(day.year, 'ru', case='g')} года"
    return f"{month} {say_ordinal(day.day, 'en')}, {say_year(day.year, 'en')}"


def say_time(hour: int, minute: int, half: str, language: str) -> str:
    """`half` is "a" or "p" when the text shows the half of the day, and otherwise empty."""
    if language == "en":
        half = "p" if hour > 12 else "a" if hour == 0 else half
        minutes = ("oh " if minute < 10 else "") + _words(minute, "en") if minute else "" if half else "o'clock"
        return " ".join(filter(None, (_words(hour % 12 or 12, "en"), minutes, half and f"{half.upper()} M")))
    if half:
        hour = hour % 12 + (12 if half == "p" or hour > 12 else 0)
    minutes = say_digits(f"{minute:02}", language) if minute < 10 else _words(minute, language)
    if language == "ru":
        return f"{_words(hour, 'ru')} {minutes}"
    return ("两" if hour == 2 else _words(hour, "zh")) + "点" + (f"{minutes}分" if minute else "")
