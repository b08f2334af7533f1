"""What the user means by words spoken over the agent."""

import re
import unicodedata
from typing import Literal

Overlap = Literal["nothing", "backchannel", "stop", "speech"]

# Recognisers write sounds as [cough], (laughs), *sighs*, <noise> or between music notes.
_SOUND_TAG = re.compile(r"\[[^\]]*\]|\([^)\d]*\)|\*[^*]*\*|<[^>]*>|♪[^♪]*♪|【[^】]*】")
_TOKEN = re.compile(r"[\u4e00-\u9fff]|[^\W_\u4e00-\u9fff]+")
# Nobody nods along for longer, and the bound keeps the matching cheap.
_MAX_TOKENS, _MAX_CHARACTERS = 12, 200

# Each entry is a pattern for whole words, with one space between words and between Chinese characters.
# All three languages always apply, because the call's language is only a hint and the scripts do not collide.
# The sounds include what Whisper makes of noise, but not "cough" itself, which may be a patient's answer.
_SOUNDS = """
    a+h+e+m+ | a+h?t?ch+o+ | ugh+ | pf+t? | tsk | phew
    (ha|he|heh|hah){2,} | ha+h? | heh? | you | thanks? (you )?for watching
    кхе | кх+м* | гм+ | апчхи | (ха)+ | продолжение следует
    咳 | 哈 | 呵 | 阿 嚏
"""
_HESITATIONS = """
    u+h+m* | u+m+ | e+r+m* | e+h+m* | a+h+ | a+w+ | o+h* | o+h+ | well | so
    э+м* | а+ | о+х? | ой | ах | ну | так
    呃 | 额 | 啊 | 呀 | 哦 | 噢 | 喔 | 哎 | 唉 | 诶 | 吧 | 了 | 啦 | 呢
"""
_NODS = """
    [hm]*m[hm]* | u+m+h+u*m+ | m+h+u+m+ | (uh|ah|mm?|um) ?(huh|hum|ha) | huh | a+ha+ | hum
    y+e+a*h* | ya+h? | ye+s+ | y[eu]+p | aye | m*k+ay | m*k | o+k+(ay|ey|ie)?( dokey)? | all ?right | alright(y)? | right
    sure | true | exactly | indeed | absolutely | definitely | totally | certainly | of course | correct | agreed
    (very |really )?(good|nice|cool|interesting) | great | fine | perfect | lovely | brilliant | excellent | awesome
    wow | gosh | oops | i see | i know | i agree | i understand | i get it | understood | (i )?got (it|you) | gotcha | fair enough
    (thats|that is|youre) (right|true|good|great|fine|nice|cool|interesting) | (that )?(makes sense|sounds (good|great))
    thanks | thank you | go on | go ahead | carry on | keep going | im listening
    да+ | ага | угу | у гу | [мх]*м[мх]* | ок(ей|эй)? | хорошо | ладно | понятно | ясно | поняла? | понимаю | конечно
    верно | точно | именно | отлично | супер | класс | здорово | ого | ух ты | спасибо | продолжай(те)? | слушаю
    嗯( 哼)? | 恩 | [对對]( 的)? | 是( 的)? | 好( 的)? | 行 | 可 以 | (我 )?(明 白|知 道|懂|了 解) | [没沒] [错錯] | 不 [错錯]
    [谢謝] [谢謝] | 哇 | [这這] [样樣] | 原 [来來] 如 此 | [继繼] [续續] | 收 到
"""
_STOPS = """
    stop+( (it|that|talking|speaking|there|right there))? | wait | (hold|hang) on | hold (it|up) | pause | halt
    (be |keep )?quiet | silence | shut up | hush | shush | s+h+ | (thats |that is )?enough
    ((wait|hold on|hang on|give me|just) )?(for )?(a|one) (sec|second|moment|minute)
    стоп | стой(те)? | (подо|обо)жди(те)? | по(годи|стой)(те)? | останови(сь|тесь) | (за|по)?молчи(те)? | хватит( говорить)?
    тихо | тише | пауза | достаточно | довольно | перестань(те)? | прекрати(те)? | заткнись | т+с+
    (одну )?(секунд(оч)?к?у|минут(оч)?к?у) | (один )?момент
    ([暂暫] )?停( 止| 下( [来來])?| 一 下)? | (稍 )?等( 一)?( 下| [会會]( [儿兒])?)? | ([别別]|不 要) (再 )?[说說讲講]( [话話])?
    [闭閉] 嘴 | 安 [静靜]( 一? ?[点點下])? | [够夠] 了 | 打 住 | 慢 [着著]
"""
# Words that may stand round a request for silence without adding to it. Alone, they are speech.
_ROUND_A_STOP = """
    please | just | now | no | hey | whoa | sorry | actually | i said | (can|could|would|will) you
    пожалуйста | нет | эй | все | уже | извини(те)? | прости(те)?
    [请請] | 你 | 您 | 先 | 喂 | 不 | 麻 [烦煩]
"""


def _any_of(*tables: str) -> str:
    """A pattern for one entry of these tables and the space that follows it."""
    return "(?:(?:" + "|".join(entry for table in tables for entry in re.split(r" \| |\s*\n\s*", table.strip())) + ") )"


_ONLY_SOUNDS = re.compile(_any_of(_SOUNDS) + "*")
_ONLY_NODS = re.compile(_any_of(_NODS, _HESITATIONS, _SOUNDS) + "+")
_ONLY_STOPS = re.compile(_any_of(_STOPS, _ROUND_A_STOP, _NODS, _HESITATIONS, _SOUNDS) + "+")
_A_STOP = re.compile(r"(?<!\S)" + _any_of(_STOPS))


def judge_overlap(text: str, language: str = "en") -> Overlap:
    """Only a bare request for silence is "stop". Anything with more to it, or in doubt, is "speech"."""
    if len(text) > _MAX_CHARACTERS:
        return "speech"
    plain = _SOUND_TAG.sub(" ", unicodedata.normalize("NFKC", text)).casefold()
    tokens = _TOKEN.findall(re.sub("['’]", "", plain).replace("ё", "е"))
    # A word said over and over means what it means once.
    tokens = [token for token, before in zip(tokens, ["", *tokens], strict=False) if token != before or token == "谢"]
    if len(tokens) > _MAX_TOKENS:
        return "speech"
    words = "".join(f"{token} " for token in tokens)
    if _ONLY_SOUNDS.fullmatch(words):
        return "nothing"
    if _ONLY_NODS.fullmatch(words):
        return "backchannel"
    return "stop" if _A_STOP.search(words) and _ONLY_STOPS.fullmatch(words) else "speech"
