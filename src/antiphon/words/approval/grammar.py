"""The phrases that a yes may be made of. A word that is in none of them spoils it.

No English phrase starts with an auxiliary verb, so a question ("is that right") cannot be assembled from them.
"""

import re
from typing import NamedTuple


def _any(*alternatives: str) -> str:
    return f"(?:{'|'.join(alternatives)})"


_VERY = "(?:(?:all|very|just|so|really|absolutely|exactly|totally|completely|perfectly|definitely|certainly|indeed|precisely|quite|pretty|now|also|both|most|(?:100|one hundred) percent) ){0,3}"
_GOOD = _any(
    "correct|right|good|great|fine|perfect|ok|okay|alright|excellent|wonderful|awesome|fantastic|terrific|amazing",
    "brilliant|lovely|super|superb|splendid|cool|nice|ideal|accurate|exact|true|acceptable|confirmed|approved|agreed",
    "spot on|good to go|in order|all set",
)
_FOR_ME = "(?: (?:for|to|with|by) (?:me|us)(?: too)?)?"
_DETAILS = "(?:all )?(?:the|those|these|that|this|your|my) (?:details?|information|info|order|booking|reservation|plan)"
_IT = _any(
    "(?:that|it|this|they|those|these)(?: all)?|everything|all|details|all of (?:that|it|this|the details)", _DETAILS
)
_IT += "(?: you (?:have|said|got))?"
_WILL = "(?:will|would|should)"
_SEEMS = "(?:sounds?|looks?|seems?|appears?)(?: to be)?"
_IS = f"(?:is|are|was|{_WILL} be|{_SEEMS}|is (?:sounding|looking))"
_WORKS = "(?:works?|suits?(?: for)? (?:me|us))(?: out)?(?: (?:just |very |really )?(?:well|fine|great|good|perfect|perfectly|nicely))?"
_WANT = "(?:want|wanted|need|needed|would like|like|said|asked for|ordered|requested|meant|am (?:looking for|requesting)|was looking for|have (?:just )?(?:said|asked(?: for)?))"
_MAY = f"(?:(?:you (?:can|may)|let us|i (?:want|would like)(?: you)? to) )?{_VERY}"
_DEAL = "(?:order|booking|reservation|appointment|transfer|payment|transaction|purchase|request|tickets?|table)"
_OBJECT = f"(?:it|that|this|them|(?:the|my|that|this) {_DEAL})"

APPROVING = re.compile(
    _any(
        "yes|yeah|yea|yep|yup|yeap|yah|ya|aye|sure|sure thing|for sure|of course|affirmative|by all means|you bet",
        "absolutely|definitely|certainly|exactly|precisely|indeed|deal|please do|very well|100 %",
        f"(?:{_IT} (?:(?:sure|really|definitely) )?{_IS} |(?:that|it|this) |{_SEEMS} )?{_VERY}{_GOOD}{_FOR_ME}",
        f"(?:yes|yeah) is {_VERY}{_GOOD}{_FOR_ME}|{_IT} checks out|let us go with (?:it|that)|exactly that",
        f"(?:{_IT} is )?{_GOOD} to (?:proceed|continue)(?: further)?|(?:permission|approval) granted|you have my (?:approval|go ahead)",
        f"(?:{_IT} (?:{_WILL} |is )?)?{_VERY}{_WORKS}{_FOR_ME}",
        f"{_IT} {_WILL} do(?: it| (?:just )?(?:fine|nicely))?",
        f"{_IT} is {_VERY}(?:it|the (?:right )?(?:one|plan)|the right (?:choice|information)|a (?:deal|go|yes)|(?:what|the one) (?:i|we) (?:just )?{_WANT}(?:(?: you)? to do)?)",
        f"(?:{_IT} )?sounds like a (?:good |great )?(?:plan|deal|idea)",
        f"(?:you (?:have )?(?:got|nailed)|you have) (?:it|that|everything)(?: {_VERY}(?:right|correct))?",
        f"you are {_VERY}(?:right|correct)",
        f"i (?:do )?{_VERY}(?:confirm|agree|approve|accept)(?: (?:{_OBJECT}(?: all)?|{_DETAILS}|everything|the same))?",
        f"i am {_VERY}(?:fine|good|ok|okay|happy) with (?:that|it|this)",
        "i would (?:like|love) that(?: very much)?",
        f"{_MAY}(?:go (?:right )?ahead|proceed|continue)(?: with {_OBJECT})?",
        f"{_MAY}(?:go for it|do (?:it|that|so|this)|(?:confirm|approve)(?: {_OBJECT}| the same)?)",
        "да|ага|конечно|разумеется|безусловно|именно(?: так)?|так точно|ладно|ок|окей|договорились|идет|пойдет",
        "(?:(?:это|все|совершенно|абсолютно) ){0,2}(?:верно|правильно|точно|хорошо|отлично|прекрасно|в порядке)|все так",
        "(?:я )?(?:подтверждаю|одобряю|согласен|согласна)|(?:меня |мне )?(?:все |это )?(?:устраивает|подходит)",
        "давай(?:те)?|действуй(?:те)?|продолжай(?:те)?|выполняй(?:те)?|делай(?:те)?",
        "(?:是|对|好|行|可以)[的啊呀]?|好嘞|没错|没问题|当然|就这样|就是这样|(?:完全|都)?正确|都对|我?(?:确认|确定|同意)|请?继续",
    )
)

# These name an action, so alone they approve only a read-back about that kind of action, and never its undoing.
URGING = re.compile(
    _any(
        f"{_MAY}(?:book|send|pay|buy|order|reserve|schedule|submit|transfer|process) {_OBJECT}",
        f"{_MAY}(?:make|place|complete) (?:the|my|that) {_DEAL}",
        "(?:please|go ahead and) (?:book|send|pay|buy|order|reserve)",
        "отправляй(?:те)?|переводи(?:те)?|оплачивай(?:те)?|оформляй(?:те)?|бронируй(?:те)?",
        "(?:转|发|付|订|下单|支付)吧",
    )
)

# A phrase that has a word of one of these kinds needs a read-back that has one too.
KINDS_OF_ACTION = [
    re.compile(r"\b(?:send|pay|transfer|transaction|process|submit|отправ|перев|оплат)|[转发付]"),
    re.compile(r"\b(?:pay|buy|order|purchas|ticket|process|submit|request|оплат|оформ|заказ|куп)|[付买]|[下订]单"),
    re.compile(
        r"\b(?:book|reserv|schedul|appointment|table|ticket|submit|request|оформ|(?:за)?брон|запис(?:ать|ь) на)|[订约]"
    ),
]

# Harmless beside a yes, but no yes by themselves.
NEUTRAL = re.compile(
    _any(
        "please|oh|ah|uh|um|er|erm|well|and|so|then|sir|madam|maam|mhm|uh huh|cheers|got it|go on|for me|finally|all clear",
        "(?:thanks|thank you|many thanks)(?: (?:so much|very much|a lot|a bunch|again))?(?: for (?:(?:your|the) help|that|confirming|verifying|(?:double )?checking))?",
        "(?:i )?appreciate it|that (?:is|will be) (?:all|everything)(?: i need)?|(?:it|that) (?:is|does)|they are|i (?:do|would|am)",
        "i (?:like|love) (?:it|that)|i am sure|you can go on",
        "пожалуйста|спасибо(?: большое)?|большое спасибо|благодарю|ну|э|угу",
        "谢谢[你您]?|麻烦[你您]?了|嗯|哦",
    )
)

# Made of approving phrases, yet sarcastic, doubting, unfinished or a request for a change.
FALSE_FRIENDS = re.compile(
    r"^(?:oh )?(?:yeah|sure|yeah sure) right\b|^oh (?:great|wonderful|perfect)(?: just \w+)?$|\b(?:please|and) correct\b"
    r"|\b(?:да ладно|ну ну|да ну|(?:ну да|ага) конечно)\b|^(?:ok|okay|alright|right) now$"
    # "Fine as such", with a "but" to come.
    r"|(可以|好|对|行)是\1|^是可以"
    r"|\bcorrect (?:it|that|this|the|my)\b(?! (?:\w+ )?(?:is|are|was|will|would|should|works|sounds|looks)\b)"
    r"|^right (?:now|away)|^i am (?:good|fine|ok|okay|alright|all)\b(?! with)|\bi am (?:good|fine|ok|okay|alright|all set)(?: thank.*)?$"
    r"|\b(?:and|um|uh|er|erm|ну|э)$|(?<!do )\bso$|^(?!.*\b(?:works?|suits?|very)\b).*\bwell$"
)

# With no plain yes beside them, these may politely decline, guess, or lead up to a question.
NOT_ENOUGH_ALONE = re.compile(
    r"\b(?:it is (?:ok|okay|fine|alright|all right)(?! (?:for|to|with|by)\b)|that is quite (?:ok|okay|alright|all right)"
    r"|that is (?:ok|okay|alright|all right) thank|should be|(?:seems?|appears?)|was (?:ok|okay|fine)"
    r"|(?:i (?:want|would like)(?: you)? to|let us) confirm|все (?:хорошо|в порядке) спасибо|спасибо все (?:хорошо|в порядке))"
)
PLAIN_YES = re.compile(r"\b(?:yes|yeah|yea|yep|yup|sure|ahead|proceed|да)\b")

REFUSING = re.compile(
    r"\b(?:no(?! (?:problems?|worries|idea|objections?)\b)|nope|nah|negative|never|do not(?! (?:know|understand|mind))"
    r"|not(?<!do not)(?<!did not)(?<!can not)(?! (?:sure|certain|bad))|cancel|stop|abort|wrong|incorrect|forget it"
    r"|instead|rather|change|make (?:it|that)|i meant|actually"
    r"|нет|неа|не (?!знаю|уверен|понял|расслышал)\w+|неверно|неправильно|отмен\w+|стоп|лучше|вместо|измени\w*|поменя\w+)\b"
    r"|不(?!知道|确定|清楚|明白|错)|别|取消|算了|改|换|(?<![没不])错|停"
)

UNDOING = re.compile(r"\b(?:cancel|delete|remove|close|block|refund|stop|отмен|удал|закр|заблокир)|取消|删除|关闭")
# "Yes, cancel it" approves only when cancelling is the action itself, and not a word in one of its values.
ONLY_A_LEAD_IN = re.compile(
    "(?:(?:shall|should|can|may) i |(?:do you want|would you like)(?: me)? to |i will |要|确认)?"
)
UNDOING_ECHO = "{verb}(?: (?:it|that|this|them))?|{verb}[а-я]+|{verb}吧"
SCHEDULED = re.compile(r"\d[:-]\d|\d ?(?:[ap]m|st|nd|rd|th)\b|day\b|tomorrow|tonight|next|later")
# "Now" changes an action that was read back for a later time.
AT_ONCE = re.compile("now|right now|right away")


class Basics(NamedTuple):
    approving: re.Pattern[str]
    neutral: re.Pattern[str]
    refusing: re.Pattern[str]


def _basics(approving: str, neutral: str, refusing: str) -> Basics:
    return Basics(re.compile(approving), re.compile(neutral), re.compile(rf"\b(?:{refusing})\b"))


# These count only on a call in their language, as "si" and "ja" mean other things elsewhere. Apostrophes are dropped.
OTHER_LANGUAGES = {
    "de": _basics(
        "ja|jawohl|genau|gerne?|einverstanden|in ordnung|(?:das )?(?:stimmt|passt)|(?:das ist )?(?:richtig|korrekt)|ich bestätige",
        "bitte|danke|vielen dank|äh|ähm",
        "nein|nee|nicht|falsch|stopp|abbrechen|lieber|stattdessen",
    ),
    "es": _basics(
        "sí|vale|claro|de acuerdo|por supuesto|adelante|(?:es )?correcto|exacto|eso es|(?:lo )?confirmo",
        "por favor|(?:muchas )?gracias|eh",
        "incorrecto|cancel[ae]\\w*|mejor|en vez",
    ),
    "fr": _basics(
        "oui|ouais|daccord|bien sûr|tout à fait|exactement|cest (?:bien )?(?:ça|correct|exact)|allez y|je confirme",
        "sil (?:vous|te) pla[iî]t|merci(?: beaucoup)?|euh",
        "non|pas|faux|annul\\w+|plutôt",
    ),
}
