"""The words that tell a secret from an ordinary value."""

import re

# How far, in characters, a cue reaches to the number that it describes.
REACH = 80

_NOT_SECRET_CODE = "zip|post|postal|area|country|promo|discount|sort|dress|error|status|booking|product|voucher|coupon"

# The last of these before a number says what the number is.
NUMBER_CUE = re.compile(
    rf"(?P<ordinary>\b(?:(?:{_NOT_SECRET_CODE}) ?code|(?:tele)?phone(?: number)?|mobile|call me|reach (?:me|you)|extension|order|tracking|reference"
    r"|invoice|booking|account number|iban|amount|balance|total|price|how (?:much|many)|date|born|address|flight|room"
    r"|ending|ends (?:in|with)|last (?:four|4)"
    r"|телефон\w*|заказ\w*|сумм\w+|сколько|дат[ауые]|индекс|оканчивается)\b|电话|手机号|订单|金额|多少钱|日期|尾号|邮编)"
    r"|(?P<secret>\b(?:(?:\w?c[. -]{0,2}v|c[. -]{0,2}[bd])[. -]{0,2}[vbc](?:o?\d+)?|csc|o[. -]{0,2}t[. -]{0,2}ps?\d*|p[. -]{0,2}i[. -]{0,2}n\d*|2fa|pass ?code|code|card[ _]?(?:number|no|details)|long number"
    # What a recogniser makes of "PIN" and "code". These count only right before the digits.
    r"|(?:\w?p[aeiy\d]n{1,2}[ge]?|pim|cod|cold)(?=(?: number)?(?: is|'s),? \d[\d.,-]{2})"
    r"|security (?:number|digits|[ck]\w{2,4})|(?:digits|numbers?) (?:on|from) the (?:back|front)"
    r"|(?:number|digits) (?:on|of|from) (?:your|my|the) (?:\w+ )?card|(?:number|digits) (?:we|i|you) (?:just )?(?:sent|texted)"
    r"|код\w{0,2}|пин|номер\w? (?:\w+ )?карты)\b"
    # "The code sent to your phone" is still a code.
    r"(?:[^.?!\d]{0,40}?\b(?:to|on) (?:your|my) (?:phone|mobile))?|验证码|安全码|校验码|动态码|卡号|密码)"
    r"|(?P<card>\b(?:card|pay with|visa|mastercard|amex|карт[аыуе])\b|信用卡|银行卡)",
    re.IGNORECASE,
)
NAMED_AFTERWARDS = re.compile(
    r",? (?:is|that's|that is|это) (?:the |my |мой )?(?:[\w-]+ )?(?:code|pin|cv[vc]|otp|код)\b", re.I
)

# Beside a secret, these are its first digits, or a sign that the recogniser added.
MISHEARD_BEFORE = re.compile(r"(?:\b(?:free|tree|won|too?|fore?|ate|sex|w|double)[ ,-]+)*[$£€]?$", re.IGNORECASE)
UNIT_BEFORE = re.compile(r"[$€£₽¥+#]$|[A-Za-z\d]-$")
UNIT_AFTER = re.compile(
    r"-[a-z\d]| ?(?:[%$€£₽]|(?:dollars?|euros?|pounds?|bucks|cents?|percent|digits?|minutes?|seconds?|hours?|days?|times"
    r"|[ap]\.?m|o'clock|руб\w*|евро|доллар\w*|минут\w*|цифр\w*)\b|[元块年月日点位个下])",
    re.IGNORECASE,
)
DATE_TIME_OR_DECIMAL = re.compile(
    r"(?:\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4})(?:,? \d\d?:\d\d[\d:.,]*)?|\d\d?:\d\d[\d:.]*|\d{1,10}\.\d+"
)

_PASSWORD = r"(?:pa[sxztn]{1,3}[ -]?(?:[wb][oaei]rd|(?:ph|f)?rai?[sz]e)|passwd|(?<=my )(?!key|cross|buzz)\w{3,5}word|(?:api|secret|access)[ _-]?(?:key|token)|memorable word|парол[ья]|кодовое слово|密码|密钥)"
PASSWORD_ASSIGNED = re.compile(
    rf"(?:{_PASSWORD}|secret|token)[\"']?(?: ?= ?|(?<=[\"']): ?)(?P<value>\"[^\"]*+\"|'[^']*+'|[^\s&]++)", re.IGNORECASE
)
PASSWORD_STATED = re.compile(
    rf"{_PASSWORD}(?:(?: (?:for|to|on|of)(?: [\w'-]+){{1,4}}?)?,? (?:is|was|will be|should be|would be|это)\b|'s\b|s,?(?=.{{0,40}}\d)| ?[:：—是为]"
    # "Password, blue horse 55", but not "I changed my password on March 3".
    r"|(?=[,.]? (?!(?:[aiou]n|at|since|for|about|around|and|but|has|had|was|reset|expired)\b)[^?]{0,40}\d\W{0,3}$)"
    r"| to(?= \S*\d)|,?(?= \S{0,40}\d)|(?<=мой пароль))[\s,:.…]*+",
    re.IGNORECASE,
)
PASSWORD_ASKED = re.compile(
    rf"(?:\b(?:what(?:'s| is)|tell me|say|spell|read|give me|enter|provide|confirm|repeat|have|need|and)(?: out)?"
    rf" (?:your|the|a|that) (?:[\w-]+ ){{0,2}}|^(?:your )?|(?:назовите|скажите|введите|продиктуйте|какой)[^.?!]{{0,30}}"
    rf"|(?:请说|告诉我|输入|提供)[^。？]{{0,10}}){_PASSWORD}(?! (?:has|was|is|reset))|密[码钥]是(?:什么|多少)",
    re.IGNORECASE,
)
# What follows "my password is", or answers a request for one, when it is not the password.
NO_PASSWORD = re.compile(
    r"(?:(?:still |now |no longer |being )?(?:not|wrong|incorrect|invalid|expired|locked|reset|changed|missing|required|set"
    r"|too (?:short|long|weak)|working)(?: \w+){0,6}|i (?:forgot|don't|do not|can't|have forgotten|lost)[a-z' ]{0,30}"
    r"|yes|no|okay|sure|why|hold on|one moment|не \w+|я (?:забыла?|не помню)|我?忘[记了]+|什么|多少)[\s.?!。？]*",
    re.IGNORECASE,
)
GO_ON = re.compile(
    r"\W*(?:(?:ok|okay|yes|mm-?hm+|uh-huh|go on|go ahead|continue|and|the rest|got it|да|дальше|好的?|请?继续)\W*)*",
    re.I,
)
NEW_QUESTION = re.compile(
    r"(?!.*(?:again|repeat|more|rest|next|digit|number|\bit\b|that|ещё|повтор|дальше|再|然后)).*[?？]\s*", re.I | re.S
)

API_KEY = re.compile(
    r"(?<![\w-])(?:(?:sk|pk|rk|xai|gsk|hf|gh[pousr]|github_pat|glpat|xox[abprs]|whsec|ek)[-_][\w-]{12,}+"
    r"|(?:AKIA|ASIA)[A-Z\d]{16}|AIza[\w-]{20,}+|eyJ[\w-]++\.[\w-]++\.[\w-]++"
    r"|(?=[a-z\d]*+[A-Z])(?=[A-Z\d]*+[a-z])(?=[A-Za-z]*+\d)[A-Za-z\d]{32,}+)"
    r"|(?<=[Bb]earer )[\w.~+/=-]{12,}+|(?<=://)[^\s:/@]++:[^\s/@]++(?=@)",
    re.ASCII,
)
