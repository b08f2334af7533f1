"""What is said about background tasks. A language without its own lines gets the English ones."""

_PHRASES = {
    "completed": {
        "en": "I have finished what you asked for earlier.",
        "ru": "Ваше поручение выполнено.",
        "zh": "您之前交代的事情已经完成。",
    },
    "failed": {
        "en": "Sorry, I could not finish what you asked for earlier.",
        "ru": "Простите, не удалось выполнить ваше поручение.",
        "zh": "抱歉，您之前交代的事情没能完成。",
    },
    "waiting": {
        "en": "About what you asked for earlier.",
        "ru": "По поводу вашего поручения.",
        "zh": "关于您之前交代的事情。",
    },
}


def opening(state: str, language: str) -> str:
    lines = _PHRASES[state]
    return lines.get(language.partition("-")[0].lower(), lines["en"])
