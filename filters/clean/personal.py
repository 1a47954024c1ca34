"""Patterns of personal data, for the rules and for masking. They match raw text as well as rewritten."""

import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.clean.characters import INVISIBLE, LATIN, NUMERALS, ODD_SPACES, WIDE_ALNUM
from caifeng.filters.clean.rule import any_of

_BLANK = f" {ODD_SPACES}{INVISIBLE}"
_ALNUM = f"{LATIN}0-9{WIDE_ALNUM}"

# A name runs to the next space or punctuation mark; sites allow almost anything else in one.
_IN_NAME = rf"[^ {ODD_SPACES}!-,./:-@\[-^`{{-~‐-‧、-〃〈-】〔-〟！-／：-＠［-＾｛-･]"
NAME = rf"{_IN_NAME}+(?:[.•][{LATIN}0-9]{_IN_NAME}*)*"
AT_SIGNS = "@＠﹫"
AT = f"[{AT_SIGNS}]"
MENTION = f"{AT}+[{_BLANK}]*{NAME}"

_LABEL = rf"[{_ALNUM}_\-{INVISIBLE}]+"
_DOT = "(?:[.．]| ?点 ?|。| dot )"
_WELL_KNOWN = rf"(?i:qq|163|126|gmail|outlook|hotmail|foxmail|sina|yahoo|icloud) ?{_DOT} ?(?i:com)"
EMAIL = (
    rf"[{_ALNUM}._%+\-．{INVISIBLE}]+(?:[{_BLANK}]*{AT}[{_BLANK}]*{_LABEL}(?:[.．]{_LABEL})*[.．][{LATIN}ａ-ｚ]{{2,}}"
    rf"| ?(?:{AT}|#|艾特|[(（\[]?(?i:at)[)）\]]?) ?{_WELL_KNOWN})"
)

_DIGIT = "[0-9０-９]"
_NUMERAL = f"[0-9０-９{NUMERALS}①-⑨⓪]"
_GAP = f"[{_BLANK}\u20e3\U0001f000-\U0001faff\\-‐-―－−.．·•_/~～*+()（）]{{0,3}}"
_NEXT = f"(?:{_GAP}{_NUMERAL})"
_MOBILE = f"[1１一幺壹①]{_GAP}[3-9３-９三四五六七八九叁肆伍陆柒捌玖③-⑨]{_NEXT}{{9}}"
_DASH = rf"[{_BLANK}\-‐-―－−)）]{{0,3}}"
_LOCAL = f"[2-9２-９]{_DIGIT}{{2,3}}{_DASH}{_DIGIT}{{4}}"
_PICTURE_OR_TAG = r"(?:\[[^\[\]0-9]+\]|<[^<>]+>|&(?:amp;)*#?\w+;|[ -])"
_DIALLED = "|".join(
    [
        rf"1[3-9](?:{_PICTURE_OR_TAG}*\d){{9}}",
        f"(?:[0０]{{0,2}}[8８][6６]{_GAP})?{_MOBILE}",
        f"[0０][1-9１-９]{_DIGIT}{{1,2}}{_DASH}{_LOCAL}",  # a landline
        f"[打拨][2-9２-９]{_DIGIT}{{7}}",  # one without its area code
        f"[1１][3-9３-９]{_DIGIT}(?:[,，、|]{_DIGIT}{{4}}){{2}}",
        f"[0０][9９]{_DIGIT}{{2}}{_DASH}{_DIGIT}{{3}}{_DASH}{_DIGIT}{{3}}",  # a Taiwanese mobile
        f"[4４8８][0０]{{2}}(?:{_DASH}{_DIGIT}{{3}}{_DASH}{_DIGIT}{{4}}|[ -]{_DIGIT}{{4}}[ -]{_DIGIT}{{3}})",
        f"[+＋](?:86|886|85[23]|1[ -]|44|6[015]|8[12]){_NEXT}{{8,12}}",
    ]
)
_CALL = any_of(
    "[电電][话話] 手[机機][号號:：] 座[机機] [热熱][线線] 致[电電] [拨撥]打 打给 "
    "[联聯][系繫絡]方?式? [号號][码碼] (?i:tel|phone)"
)
# The first and last groups are the neighbours that show where the number starts and ends.
PHONE = (
    f"(^|[^0-9０-９])(?:{_DIALLED}|{_CALL}[^0-9０-９，。]{{0,4}}{_DIGIT}{{3}}(?:{_DASH}{_DIGIT}){{4,}}"
    f"|{_DIGIT}*[1１][3-9３-９]{_DIGIT}{{9,}})($|[^0-9０-９])"
)

_BIRTHDAY = f"(?:[1１][9９]|[2２][0０]){_DIGIT}{{2}}{_DASH}[01０１]{_DIGIT}[0-3０-３]{_DIGIT}"
ID_NUMBER = (
    f"[1-9１-９]{_DIGIT}{{5}}{_DASH}{_BIRTHDAY}{_DASH}{_DIGIT}{{3}}[0-9０-９XxＸｘ]"
    f"|[6６][2２]{_DIGIT}{{2}}(?:{_DASH}{_DIGIT}{{4}}){{3}}{_DIGIT}*"  # a bank card
    rf"|\b[A-Z][12]\d{{8}}\b"  # Taiwan
)

_SERVICE = any_of(
    "[微薇威徽vVｖＶ]信 微[xX] (?i:v[x:：]|wx|wechat|weixin|qq|ｑｑ|ｖｘ|q[群号號]) 扣扣 群[号號] 企鹅[号群]"
)
_ADD = "[加＋+➕]我?(?:的|一?下|个)?"
_LINK = rf"[{_BLANK}:：=\-—号號码碼群是为為我的搜索(（【]"
_HANDLE = rf"[{_ALNUM}][{_ALNUM}_\-]{{5,}}"
_NUMBERED = (
    rf"(?:[{LATIN}ａ-ｚ_\-]*{_DIGIT}{{5}}|[{LATIN}ａ-ｚ][{LATIN}ａ-ｚ_\-]+{_DIGIT}{{3}})[{_ALNUM}_\-]*"
)
# Without a cue such as 加, 号 or a colon, a handle needs digits: 微信iPhone版 is none.
CONTACT = (
    rf"{_SERVICE}{_LINK}*{_NUMBERED}"
    rf"|(?:{_ADD}{_SERVICE}|{_SERVICE}[号號:：]|加我?[微薇]|加我?[vVqQ][ :：]){_LINK}*{_HANDLE}"
    rf"|(?:加我?[vVqQ扣群]|[加私]我){_LINK}*{_NUMBERED}"
)

_OWNER = r"[群裙羣ｑＱ🐧]|扣扣|企[鹅鵝]|[帐账帳賬音手][号號]|身份[证證]|\b(?i:qq?|u?id)"
_UNITS = "%％万萬亿億元块塊圆美日人名位个個例次条條张張年天秒分字米公千平光吨噸倍票多余餘"
# Amounts end in 000, and laughter in 333 or 666.
_VARIED_END = "|".join(rf"[^\D{digit}]{digit}{digit}|\d{digit}[^\D{digit}]" for digit in range(10))
# The number of a chat group or an account. The groups are its neighbours, as in PHONE.
ACCOUNT = (
    rf"((?:{_OWNER})(?:{_LINK}|[\]】)）'，,聊吧]|{_PICTURE_OR_TAG})*)"
    rf"(?:{_NUMERAL}{{7,}}|{_DIGIT}{{3}}(?:[ -]{_DIGIT}{{3,4}}){{2}})($|[^{_ALNUM}{NUMERALS}{_UNITS}])"
)
# Nine to twelve digits are seldom anything else, unless they are in a name, a link or a fraction.
BARE_ACCOUNT = (
    rf"(^|[^{_ALNUM}._/=#\-]|\D\.)[1-9]\d{{5,8}}(?:{_VARIED_END})($|\.$|\.\D|[^{_ALNUM}._{_UNITS}])"
)

_HIDDEN = "***"
_MASKS = [
    ("(?i)&(?:amp;)*(?:#0*64|#x0*40|commat);", "@"),
    (f"{EMAIL}|{ID_NUMBER}|{CONTACT}", _HIDDEN),
    (MENTION, f"@{_HIDDEN}"),
    # Twice, since a match uses up the one character between two numbers.
    *[(number, rf"\1{_HIDDEN}\2") for number in (PHONE, PHONE, ACCOUNT, BARE_ACCOUNT, BARE_ACCOUNT)],
]


def mask(texts: pa.Array) -> pa.Array:
    """Hide @names, phone numbers, e-mail addresses, ID numbers and contact handles. Nulls stay null."""
    for pattern, replacement in _MASKS:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts
