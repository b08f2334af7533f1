"""The runtime's own few lines. A language without them gets the English ones."""

_PHRASES: dict[str, dict[str, str]] = {
    "holding": {"en": "One moment, please.", "ru": "Одну минуту, пожалуйста.", "zh": "请稍等。"},
    "please_repeat": {
        "en": "Sorry, I didn't catch that. Could you say it again?",
        "ru": "Простите, не удалось расслышать. Повторите, пожалуйста.",
        "zh": "抱歉，我没听清。请再说一遍好吗？",
    },
    "trouble": {
        "en": "Sorry, something went wrong on my side. Could you say that again?",
        "ru": "Простите, у меня произошёл сбой. Повторите, пожалуйста.",
        "zh": "抱歉，我这边出了点问题。请再说一遍好吗？",
    },
    "cannot_answer": {
        "en": "Sorry, I can't answer that.",
        "ru": "Простите, я не могу на это ответить.",
        "zh": "抱歉，我无法回答这个问题。",
    },
    "offer_more": {"en": "Shall I go on?", "ru": "Продолжать?", "zh": "要我继续吗？"},
    "still_there": {"en": "Are you still there?", "ru": "Вы ещё здесь?", "zh": "您还在吗？"},
    "idle_goodbye": {
        "en": "I haven't heard from you for a while, so I'll go now. Goodbye.",
        "ru": "Вас давно не слышно, поэтому я завершаю разговор. До свидания.",
        "zh": "很久没有听到您的声音，我先结束通话了。再见。",
    },
    "goodbye": {"en": "Goodbye.", "ru": "До свидания.", "zh": "再见。"},
    "transferring": {
        "en": "I'm putting you through to a colleague now.",
        "ru": "Соединяю вас с коллегой.",
        "zh": "我现在为您转接同事。",
    },
    "already_done": {
        "en": "That has been done once already. This would be a second time.",
        "ru": "Это уже было сделано. Это будет второй раз.",
        "zh": "这项操作已经执行过一次，这将是第二次。",
    },
    "not_recorded": {
        "en": "I couldn't go ahead with that, so it has not been done.",
        "ru": "Мне не удалось это выполнить, ничего не сделано.",
        "zh": "我无法继续这项操作，所以没有执行。",
    },
    "consent_processing": {
        "en": "To answer you, an automated system must process your voice. Do you agree? Press 1 for yes or 2 for no.",
        "ru": "Чтобы ответить вам, система должна обработать ваш голос. Вы согласны? Нажмите 1, если да, или 2, если нет.",
        "zh": "为了回答您，自动系统需要处理您的语音。您同意吗？同意请按1，不同意请按2。",
    },
    "consent_recording": {
        "en": "May we record this call?",
        "ru": "Вы согласны на запись этого разговора?",
        "zh": "我们可以对这次通话录音吗？",
    },
    "no_consent": {
        "en": "I understand. I can't go on without that, so I'll end the call. Goodbye.",
        "ru": "Понимаю. Без этого я не могу продолжить и завершаю разговор. До свидания.",
        "zh": "我明白。没有您的同意我无法继续，现在结束通话。再见。",
    },
    "too_many_steps": {
        "en": "That is taking more steps than I'm allowed, so I have stopped.",
        "ru": "Это требует больше шагов, чем мне разрешено, поэтому я останавливаюсь.",
        "zh": "这需要的步骤超出了我的限额，所以我停下了。",
    },
    "out_of_time": {
        "en": "We have reached the time limit for this call, so I have to end it. Goodbye.",
        "ru": "Время разговора истекло, и мне нужно его завершить. До свидания.",
        "zh": "本次通话已达到时间上限，我必须结束通话。再见。",
    },
    "out_of_budget": {
        "en": "We have reached the usage limit for this call, so I have to end it. Goodbye.",
        "ru": "Лимит этого разговора исчерпан, и мне нужно его завершить. До свидания.",
        "zh": "本次通话已达到用量上限，我必须结束通话。再见。",
    },
}


def phrase(key: str, language: str | None) -> str:
    lines = _PHRASES[key]
    return lines.get((language or "en")[:2].lower(), lines["en"])
