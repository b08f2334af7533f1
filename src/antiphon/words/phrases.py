"""The runtime's own few lines. A language without them gets the English ones."""

from collections.abc import Mapping

from antiphon.errors import ConfigError

_PHRASES: dict[str, dict[str, str]] = {
    "holding": {
        "en": "One moment, please.",
        "ru": "Одну минуту, пожалуйста.",
        "zh": "请稍等。",
        "de": "Einen Moment, bitte.",
        "es": "Un momento, por favor.",
        "fr": "Un instant, s'il vous plaît.",
    },
    "please_repeat": {
        "en": "Sorry, I didn't catch that. Could you say it again?",
        "ru": "Простите, не удалось расслышать. Повторите, пожалуйста.",
        "zh": "抱歉，我没听清。请再说一遍好吗？",
        "de": "Das habe ich leider nicht verstanden. Können Sie es wiederholen?",
        "es": "Perdone, no le he entendido. ¿Puede repetirlo?",
        "fr": "Pardon, je n'ai pas compris. Pouvez-vous répéter ?",
    },
    "trouble": {
        "en": "Sorry, something went wrong on my side. Could you say that again?",
        "ru": "Простите, у меня произошёл сбой. Повторите, пожалуйста.",
        "zh": "抱歉，我这边出了点问题。请再说一遍好吗？",
        "de": "Entschuldigung, bei mir ist etwas schiefgegangen. Können Sie das wiederholen?",
        "es": "Perdone, he tenido un fallo. ¿Puede repetirlo?",
        "fr": "Pardon, j'ai eu un problème. Pouvez-vous répéter ?",
    },
    "cannot_answer": {
        "en": "Sorry, I can't answer that.",
        "ru": "Простите, я не могу на это ответить.",
        "zh": "抱歉，我无法回答这个问题。",
        "de": "Das kann ich leider nicht beantworten.",
        "es": "Lo siento, no puedo responder a eso.",
        "fr": "Pardon, je ne peux pas répondre à cela.",
    },
    "offer_more": {
        "en": "Shall I go on?",
        "ru": "Продолжать?",
        "zh": "要我继续吗？",
        "de": "Soll ich fortfahren?",
        "es": "¿Quiere que continúe?",
        "fr": "Voulez-vous que je continue ?",
    },
    "still_there": {
        "en": "Are you still there?",
        "ru": "Вы ещё здесь?",
        "zh": "您还在吗？",
        "de": "Sind Sie noch da?",
        "es": "¿Sigue ahí?",
        "fr": "Êtes-vous toujours là ?",
    },
    "idle_goodbye": {
        "en": "I haven't heard from you for a while, so I'll go now. Goodbye.",
        "ru": "Вас давно не слышно, поэтому я завершаю разговор. До свидания.",
        "zh": "很久没有听到您的声音，我先结束通话了。再见。",
        "de": "Ich höre Sie schon länger nicht mehr und beende das Gespräch. Auf Wiederhören.",
        "es": "Hace rato que no le oigo, así que termino la llamada. Adiós.",
        "fr": "Je ne vous entends plus, je vais donc raccrocher. Au revoir.",
    },
    "goodbye": {
        "en": "Goodbye.",
        "ru": "До свидания.",
        "zh": "再见。",
        "de": "Auf Wiederhören.",
        "es": "Adiós.",
        "fr": "Au revoir.",
    },
    "transferring": {
        "en": "I'm putting you through to a colleague now.",
        "ru": "Соединяю вас с коллегой.",
        "zh": "我现在为您转接同事。",
        "de": "Ich verbinde Sie jetzt weiter.",
        "es": "Le paso ahora con una persona del equipo.",
        "fr": "Je vous passe maintenant quelqu'un de l'équipe.",
    },
    "already_done": {
        "en": "That has been done once already. This would be a second time.",
        "ru": "Это уже было сделано. Это будет второй раз.",
        "zh": "这项操作已经执行过一次，这将是第二次。",
        "de": "Das wurde bereits einmal erledigt. Dies wäre das zweite Mal.",
        "es": "Eso ya se ha hecho una vez. Esta sería la segunda.",
        "fr": "Cela a déjà été fait une fois. Ce serait la deuxième.",
    },
    "not_recorded": {
        "en": "I couldn't go ahead with that, so it has not been done.",
        "ru": "Мне не удалось это выполнить, ничего не сделано.",
        "zh": "我无法继续这项操作，所以没有执行。",
        "de": "Ich konnte das nicht ausführen. Es wurde nicht erledigt.",
        "es": "No he podido seguir adelante, así que no se ha hecho.",
        "fr": "Je n'ai pas pu continuer, cela n'a donc pas été fait.",
    },
    "consent_processing": {
        "en": "To answer you, an automated system must process your voice. Do you agree? Press 1 for yes or 2 for no.",
        "ru": "Чтобы ответить вам, система должна обработать ваш голос. Вы согласны? Нажмите 1, если да, или 2, если нет.",
        "zh": "为了回答您，自动系统需要处理您的语音。您同意吗？同意请按1，不同意请按2。",
        "de": "Um zu antworten, muss ein automatisches System Ihre Stimme verarbeiten. Stimmen Sie zu? Drücken Sie 1 für ja oder 2 für nein.",
        "es": "Para responderle, un sistema automático debe procesar su voz. ¿Está de acuerdo? Pulse 1 para sí o 2 para no.",
        "fr": "Pour vous répondre, un système automatique doit traiter votre voix. Êtes-vous d'accord ? Tapez 1 pour oui ou 2 pour non.",
    },
    "consent_recording": {
        "en": "May we record this call?",
        "ru": "Вы согласны на запись этого разговора?",
        "zh": "我们可以对这次通话录音吗？",
        "de": "Dürfen wir dieses Gespräch aufzeichnen?",
        "es": "¿Podemos grabar esta llamada?",
        "fr": "Pouvons-nous enregistrer cet appel ?",
    },
    "no_consent": {
        "en": "I understand. I can't go on without that, so I'll end the call. Goodbye.",
        "ru": "Понимаю. Без этого я не могу продолжить и завершаю разговор. До свидания.",
        "zh": "我明白。没有您的同意我无法继续，现在结束通话。再见。",
        "de": "Ich verstehe. Ohne Ihre Zustimmung kann ich nicht fortfahren und beende das Gespräch. Auf Wiederhören.",
        "es": "Lo entiendo. Sin su consentimiento no puedo continuar, así que termino la llamada. Adiós.",
        "fr": "Je comprends. Sans votre accord, je ne peux pas continuer et je vais raccrocher. Au revoir.",
    },
    "too_many_steps": {
        "en": "That is taking more steps than I'm allowed, so I have stopped.",
        "ru": "Это требует больше шагов, чем мне разрешено, поэтому я останавливаюсь.",
        "zh": "这需要的步骤超出了我的限额，所以我停下了。",
        "de": "Das braucht mehr Schritte, als mir erlaubt sind, deshalb habe ich aufgehört.",
        "es": "Esto requiere más pasos de los que tengo permitidos, así que he parado.",
        "fr": "Cela demande plus d'étapes que permis, j'ai donc arrêté.",
    },
    "out_of_time": {
        "en": "We have reached the time limit for this call, so I have to end it. Goodbye.",
        "ru": "Время разговора истекло, и мне нужно его завершить. До свидания.",
        "zh": "本次通话已达到时间上限，我必须结束通话。再见。",
        "de": "Das Zeitlimit für dieses Gespräch ist erreicht, ich muss es beenden. Auf Wiederhören.",
        "es": "Hemos llegado al límite de tiempo de esta llamada y debo terminarla. Adiós.",
        "fr": "La durée maximale de cet appel est atteinte, je dois y mettre fin. Au revoir.",
    },
    "out_of_budget": {
        "en": "We have reached the usage limit for this call, so I have to end it. Goodbye.",
        "ru": "Лимит этого разговора исчерпан, и мне нужно его завершить. До свидания.",
        "zh": "本次通话已达到用量上限，我必须结束通话。再见。",
        "de": "Das Nutzungslimit für dieses Gespräch ist erreicht, ich muss es beenden. Auf Wiederhören.",
        "es": "Hemos llegado al límite de uso de esta llamada y debo terminarla. Adiós.",
        "fr": "La limite d'utilisation de cet appel est atteinte, je dois y mettre fin. Au revoir.",
    },
    "task_completed": {
        "en": "I have finished what you asked for earlier.",
        "ru": "Ваше поручение выполнено.",
        "zh": "您之前交代的事情已经完成。",
        "de": "Ihr Auftrag von vorhin ist erledigt.",
        "es": "He terminado lo que me pidió antes.",
        "fr": "J'ai terminé ce que vous m'aviez demandé.",
    },
    "task_failed": {
        "en": "Sorry, I could not finish what you asked for earlier.",
        "ru": "Простите, не удалось выполнить ваше поручение.",
        "zh": "抱歉，您之前交代的事情没能完成。",
        "de": "Leider konnte ich Ihren Auftrag von vorhin nicht erledigen.",
        "es": "Lo siento, no he podido terminar lo que me pidió antes.",
        "fr": "Désolé, je n'ai pas pu terminer ce que vous m'aviez demandé.",
    },
    "task_waiting": {
        "en": "About what you asked for earlier.",
        "ru": "По поводу вашего поручения.",
        "zh": "关于您之前交代的事情。",
        "de": "Zu Ihrem Auftrag von vorhin.",
        "es": "Sobre lo que me pidió antes.",
        "fr": "À propos de ce que vous m'aviez demandé.",
    },
}


def phrase(key: str, language: str | None, reworded: Mapping[str, str]) -> str:
    """`reworded` has an agent's own lines, under `key.language` for one language or `key` for all."""
    code, lines = (language or "en")[:2].lower(), _PHRASES[key]
    return reworded.get(f"{key}.{code}") or reworded.get(key) or lines.get(code, lines["en"])


def check_phrases(reworded: Mapping[str, str]) -> None:
    for key, text in reworded.items():
        if key.partition(".")[0] not in _PHRASES:
            raise ConfigError(f"There is no phrase called '{key}'. Choose from {', '.join(_PHRASES)}.")
        if not (isinstance(text, str) and text.strip()):
            raise ConfigError(f"The phrase '{key}' must be some text. Leave it out to keep the usual one.")
