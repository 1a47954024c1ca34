"""Patterns of personal data, for the rules and for masking. They match raw text as well as rewritten."""

import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.clean.characters import (
    HANZI,
    INVISIBLE,
    LATIN,
    NUMERALS,
    ODD_SPACES,
    PICTURES,
    WIDE_ALNUM,
)
from caifeng.filters.clean.rule import any_of

_BLANK = f" {ODD_SPACES}{INVISIBLE}"
_ALNUM = f"{LATIN}0-9{WIDE_ALNUM}"

# A name runs to the next space or punctuation mark; sites allow almost anything else in one.
_IN_NAME = rf"[^ {ODD_SPACES}!-,./:-@\[-^`{{-~‐-‧、-〃〈-】〔-〟！-／：-＠［-＾｛-･]"
NAME = rf"{_IN_NAME}+(?:[.•][{LATIN}0-9]{_IN_NAME}*)*"
AT_SIGNS = "@＠﹫"
AT = f"[{AT_SIGNS}]"
MENTION = f"{AT}+(?:[{_BLANK}]*|[.·•]+){NAME}"

# Names that stand without an @: whom a reply is for, who pushed on PTT, and whose video a link leads to.
_NICKNAME = rf"{NAME}(?:[·~～.]+{NAME})*[·~～.]*(?: {NAME}|[(（][^()（）]{{1,8}}[)）])?"
# A thread may show the writer's own name first: 甲 回复 乙：
REPLY_TO = (
    rf"(?:^{NAME} (回[复覆復] )|(^|[{_BLANK}/:：>])(回[复覆復]|Reply to))"
    rf"[{_BLANK}]*{_NICKNAME}[{_BLANK}]*([:：])"
)
# Only the first colon counts, since a reply may go on to talk of another.
TALK_OF_A_REPLY = (
    "^[^:：]*回[复覆復] ?(?:[很挺][^:：]{1,3}|太[^:：阳陽]{1,3}|[的了得][^:：]*|一[下句个][^:：]{0,3}"
    "|[我你他她]们?|内容|速度|邮件|消息|[^:： ]{0,8}(?:[说是]|[写说]道|一句话?|个字|如下|原因|时候?))[:：]"
)
PUSHER = rf"[推噓嘘→] [{LATIN}][{LATIN}0-9]{{1,11}} *[:：]"
VIDEO_KIND = "(?:(?:微博|秒拍|美拍|酷燃)(?:视频|視頻)|微博(?:直播|故事|视频号))"
IN_NICKNAME = "[^ ，。！？,!?…~～#【】]"
TALK_OF_A_VIDEO = (
    f"(?:看[了过完到]|[去爱在欢来想]看|刷到|喜欢){IN_NICKNAME}*的{VIDEO_KIND}"
    f"|(?:[我你他她]们?|[发拍做转]|[这那][个样种]|[今昨]天)的{VIDEO_KIND}"
)

_LABEL = rf"[{_ALNUM}_\-{INVISIBLE}]+"
_DOT = r"(?: ?[.．。点點] ?| (?i:dot) | ?[(（\[【{](?:(?i:dot)|[.点點])[)）\]】}] ?)"
_SPELLED_AT = rf"(?: ?(?:{AT}|[#＃]|艾特|小老鼠|[(（\[【{{<_-] ?(?:(?i:at?)|[@#]|艾特) ?[)）\]】}}>_-]) ?)"
_PROVIDER = "(?i:qq|163|126|gmail|outlook|hotmail|foxmail|sina|yahoo|icloud)"
_TOP_LEVEL = "(?i:com|cn|net|org|edu|gov|io|me|cc|co|tw|hk|jp|uk|de|info|top|xyz|vip)"
_HOST = rf"(?:[{_ALNUM}\-]+{_DOT})+"
EMAIL = (
    rf"[{_ALNUM}._%+\-．{INVISIBLE}]+"
    rf"(?:[{_BLANK}]*{AT}[{_BLANK}]*{_LABEL}(?:[.．]{_LABEL})*[.．][{LATIN}ａ-ｚ]{{2,}}"
    rf"|[{_ALNUM}](?:{_SPELLED_AT}{_HOST}[{LATIN}]{{2,}}|(?: (?i:at) |AT|圈|&){_HOST}{_TOP_LEVEL})\b"
    rf"| ?(?:{AT}|#|艾特|(?i:at)) ?{_PROVIDER}{_DOT}(?i:com)|[{_ALNUM}]{AT}{_PROVIDER}\b)"
)
HASH_IN_AN_EMAIL = f"[{LATIN}0-9] ?# ?[{LATIN}0-9-]+{_DOT}[{LATIN}]"

_LETTER = f"[{LATIN}ａ-ｚＡ-Ｚ]"
_DIGIT = "[0-9０-９]"
_NUMERAL = f"[0-9０-９{NUMERALS}①-⑨⓪]"
_GAP = f"[{_BLANK}\u20e3{PICTURES}\\-‐-―－−.．·•_/~～*+()（）]{{0,3}}"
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
    "[电電][话話] 手[机機][号號:：] 我的?手[机機] 座[机機] [热熱][线線] 致[电電] [拨撥]打 打给 "
    "[联聯][系繫絡]方?式? [号號][码碼] (?i:tel|phone)"
)
# The first and last groups are the neighbours that show where the number starts and ends.
PHONE = (
    f"(^|[^0-9０-９])(?:{_DIALLED}|{_CALL}[^0-9０-９，。]{{0,4}}{_DIGIT}{{3}}(?:{_DASH}{_DIGIT}){{4,}}"
    f"|{_DIGIT}*[1１][3-9３-９]{_DIGIT}{{9,}})($|[^0-9０-９])"
)

_BIRTHDAY = f"(?:[1１][9９]|[2２][0０]){_DIGIT}{{2}}{_DASH}[01０１]{_DIGIT}[0-3０-３]{_DIGIT}"
_MONTH_AND_DAY = "(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])"
_FOUR = f"{_DASH}{_DIGIT}{{4}}"
_DOCUMENT = (
    "(?:[护護]照|通行[证證]|[证證]件|[驾駕]照|[驾駕][驶駛][证證]|[台臺]胞[证證]|社保卡?|[银銀]行卡|卡[号號])"
)
ID_NUMBER = "|".join(
    [
        f"[1-9１-９]{_DIGIT}{{5}}{_DASH}{_BIRTHDAY}{_DASH}{_DIGIT}{{3}}[0-9０-９XxＸｘ]",
        rf"\b[1-8]\d{{5}}{_DASH}\d\d{_MONTH_AND_DAY}{_DASH}\d{{3}}\b",  # the old card, of 15 digits
        r"\b[1-8]\d{3} \d\d(?:19|20) \d{4} \d{4} \d[\dXx]\b",
        f"[6６][2２]{_DIGIT}{{2}}(?:{_FOUR}){{3}}(?:{_DASH}{_DIGIT}{{1,3}})?",  # UnionPay
        rf"\b[3-69]\d{{3}}(?:[{_BLANK}.\-－]+\d{{4}}){{3}}(?:[ -]?\d{{1,3}})?\b",
        r"\b62\d\d(?:[,，、]\d{4}){3}(?:[,，、]?\d{1,3})?\b",
        r"\b3[47]\d\d[ -]\d{6}[ -]\d{5}\b",  # American Express
        r"\b[A-Z][12]\d{8}\b|\b[A-Z]{1,2}\d{6}[(（][\dA][)）]",  # Taiwan and Hong Kong
        r"\b(?:[EGDSPHMCKW]\d{8}|[EDSPC][A-Z]\d{7})\b",  # passports and travel permits
        rf"{_DOCUMENT}[号號码碼是为為:： ]*{_LETTER}{{0,2}} ?{_DIGIT}{{4}}(?:[ -]?{_DIGIT}){{3,}}",
        "[1-8１-８][０-９]{14}",
    ]
)
PROVINCES = "京津沪渝冀豫辽黑湘皖鲁苏浙赣鄂桂甘晋蒙陕吉闽贵粤川琼"
PLATE = (
    rf"(?:[{PROVINCES}][A-Z][· ]?|[新云青宁藏][A-Z]·)"
    rf"(?:[A-Z]?\d{{5}}|[A-Z]\d{{4}}|\d{{4}}[A-Z]|\d[A-Z]\d{{3}})\b"
)

_WECHAT = any_of(
    "[微薇威徽维唯围vVｖＶ]\\s?信 [微薇威][xX] (?i:v[x:：]|wx|wechat|weixin|ｖｘ) [绿綠]泡泡 🛰\ufe0f?"
)
_SERVICE = f"(?:{_WECHAT}|(?i:qq|ｑｑ|q[群号號])|扣扣|群[号號]|企鹅[号群])"
_ADD = "[加＋+➕]我?(?:的|一?下|个)?"
_LINK = (
    rf"(?:[{_BLANK}:：=\-—号號码碼群是为為我的搜索呗吧哦(（【「“❤♥→{PICTURES}]"
    "|就是|(?i:id)|同[号號名]|[改换][成为]了?)"
)
_HANDLE = rf"[{_ALNUM}][{_ALNUM}_\-]{{5,}}"
# No English word looks like this: qing_ning, qing88, a12345, qing7ning.
_NUMBERED = (
    rf"(?:[{LATIN}ａ-ｚ_\-]*{_DIGIT}{{5}}|{_LETTER}[{LATIN}ａ-ｚ_\-]+{_DIGIT}{{3}}"
    rf"|{_LETTER}[{_ALNUM}.]*_[{_ALNUM}]|{_LETTER}[a-z][{LATIN}\-]{{2,}}\d\d|[a-z]{{2,}}\d+[a-z]{{3}})"
    rf"[{_ALNUM}_\-]*"
)
_PLATFORM = any_of(
    "微信 [抖某]音 快手 小[红紅][书書] 小?[红紅]薯 🍠 微博 [bB]站 哔哩哔哩 知乎 豆瓣 [闲咸]鱼 淘宝 旺旺 "
    "支付宝 陌陌 钉钉 推特 [脸臉][书書] [电電][报報] [邮郵]箱 视频号 斗鱼 虎牙 "
    r"\b(?i:dy|xhs|ks|ins|ig|instagram|line|tg|telegram|twitter|fb|facebook|skype|whatsapp|discord|tiktok)"
)
_IS_MINE = f"[ ，,(（]*(?:[这這就]?是我的?(?:{_SERVICE}|{_PLATFORM})|微信同号)"
CONTACT = (
    rf"(?i:wxid)[_＿ -]?[{_ALNUM}_]{{4,}}|{_SERVICE}(?:{_LINK}|[，,])*{_NUMBERED}"
    rf"|(?:{_ADD}{_SERVICE}|{_SERVICE}[号號:：]|{_ADD}[微薇]|(?:{_ADD}|我的?)[vVqQ][ :：]){_LINK}*{_HANDLE}"
    rf"|(?:(?:{_ADD}|我的?)[vVｖＶqQ扣群威]|[加私]我(?:好友)?|[薇賴]|[加+]赖|[卫衛]星"
    rf"|(?:[微威徽扣赖]|\b[vVqQ]|\b(?i:[vw][ .]x))[:：❤♥ ]){_LINK}*{_NUMBERED}"
    rf"|{_SERVICE}{_LINK}*[a-z](?: [a-z0-9_]){{5,}}\b|(?:{_NUMBERED}|[a-z]{{6,}}){_IS_MINE}"
)

_ID = " ?(?:[账帐帳賬]?[号號][码碼]?|(?i:u?id)|用户名)"
# A nickname in hanzi is told from a remark by having none of these small words.
_HANZI_NAME = r"(?:[^\P{Han}的了吗呢吧啊不没被很也还就是在都要能会有什么多啥这那哪个我你他她号]{3,8})"
_ANY_HANDLE = rf"[{_ALNUM}][{_ALNUM}_.\-]{{3,}}"
# An account on some platform. The groups are the neighbours, as in PHONE: a version or a count is no account.
PROFILE = (
    rf"()(?:{_PLATFORM}{_ID}(?:{_LINK}|叫)*(?:{_LETTER}{_ANY_HANDLE}|{_DIGIT}{_DIGIT}{_ANY_HANDLE})"
    rf"|{_PLATFORM}(?:{_ID}|名字?|昵称|搜索?)[:：] ?{NAME}|{_PLATFORM}[:：] ?[{HANZI}]+\d{{3,}}"
    rf"|我的?{_PLATFORM}(?:(?:{_ID}|名字?|昵称)?叫|(?:名字?|昵称)是){NAME}"
    rf"|我的?{_PLATFORM}{_ID}是{_HANZI_NAME}(?:$|[ ，。,！])|\b(?i:dy|xhs)[:：] ?{NAME}"
    rf"|{_PLATFORM}搜索?{_HANZI_NAME}(?:就能|就可以|即可)(?:找|看)到?我"
    rf"|(?:我的?{_PLATFORM}[是叫:： ]+|{_PLATFORM}(?:搜索?[:： ]*|[:：] ?))(?:[a-z]|[A-Z][a-z]){_ANY_HANDLE}"
    rf"|我的?微信[a-z]{_ANY_HANDLE}|{_WECHAT}(?:{_LINK}|叫)*[a-z]{{6}}[{_ALNUM}_\-]*"
    rf"|(?:{_PLATFORM}|我的?(?:{_ID}))(?:{_LINK}|叫)*"
    rf"(?:{_LETTER}[{_ALNUM}]*_[{_ALNUM}_]+|(?:{_LETTER}{{4,}}\d|[a-z]{{4,}}){_DIGIT}{{2,}}"
    rf"|{_LETTER}+{_DIGIT}{{5,}})"
    rf"|(?:提取码|提取碼|[访訪][问問][码碼]|邀[请請][码碼]|(?:解压|提取|网盘)密码)[是为:： ]*[{_ALNUM}]{{4,}}"
    rf"|(?:密[码碼]|口令|\b(?i:pwd))(?: ?[:：=] ?[{_ALNUM}]{{4,}}| ?(?:[a-z]+\d|\d+[a-z])[a-z0-9]{{2,}}))"
    rf"($|[^{_ALNUM}版端系])"
)

_OWNER = r"[群裙羣ｑＱ🐧]|扣扣|企[鹅鵝]|[帐账帳賬音手薯][号號]|身份[证證]|\b(?i:qq?|u?id)"
_UNITS = "%％万萬亿億元块塊圆美日人名位个個例次条條张張年天秒分字米公千平光吨噸倍票多余餘"
_COUNTED = f"{_UNITS}粉播赞点弹关浏阅转评步台"
# Amounts end in 000, and laughter in 333 or 666.
_VARIED_END = "|".join(rf"[^\D{digit}]{digit}{digit}|\d{digit}[^\D{digit}]" for digit in range(10))
# The number of a chat group or an account. The groups are its neighbours, as in PHONE.
ACCOUNT = (
    rf"((?:{_OWNER})(?:{_LINK}|[\]】)）'，,聊]|{_PICTURE_OR_TAG})*)"
    rf"(?:{_NUMERAL}{{7,}}|{_DIGIT}{{3,4}}[ -]{_DIGIT}{{3,4}}[ -]{_DIGIT}{{2,4}})"
    rf"($|[^{_ALNUM}{NUMERALS}{_UNITS}])"
)
# Five or six digits are a number to call or to join only after a word that says so. Public lines, such as
# 12345, 10086 and 95588, are no one's own.
_REACH = any_of(
    "[电電][话話] 手[机機][号號] 座[机機] 短[号號] 分[机機]号? (?:联[系络]|聯[繫絡系])(?:方式|人|我)? "
    "[号號][码碼] 打给我? [加进進]群 "
    r"群[号號:：\s] 房间号? 直播间 [账帐帳賬学工][号號] "
    r"找我 私[聊信]我? [咨諮][询詢] \b(?i:tel|call|u?id|qq?)"
)
SHORT_NUMBER = (
    rf"((?:{_REACH}|{_PLATFORM}(?:{_ID})?){_LINK}*)(?:[1-9]\d{{2,}}|[2-8]\d)(?:{_VARIED_END})"
    rf"($|[^{_ALNUM}{_COUNTED}.\-])"
)
# After these words even a number that ends in 000 or 888 is one to call.
LUCKY_NUMBER = (
    rf"((?:[电電][话話]|手[机機][号號]|座[机機]|短[号號]|[联聯][系繫絡]方式|[加进進]群|群[号號]){_LINK}*)"
    rf"(?:[13-9]\d|2[^\D3])\d{{4,}}($|[^{_ALNUM}{_COUNTED}.\-])"
)
# Nine digits or more are seldom anything else, unless they are in a name, a link or a fraction.
BARE_ACCOUNT = (
    rf"(^|[^{_ALNUM}._/=#\-]|\D\.)[1-9]\d{{5,15}}(?:{_VARIED_END})($|\.$|\.\D|[^{_ALNUM}._{_UNITS}])"
)

# An address counts once it names a building, a staircase or a floor, or is said to be someone's home.
COUNTING = "0-9０-９一二三四五六七八九十百零〇两"
_N = f"(?:[{COUNTING}]+|[A-Z][0-9]*)"
_STREET_NUMBER = (
    f"(?:路|街|大道|巷|弄|胡同|里|村|段|[组組]) ?(?:{_N}(?:[段巷弄]|支弄) ?)*{_N}(?:[-之]{_N})? ?[号號]院?"
)
_ESTATE = "(?:小[区區]|[花家][园園]|公寓|新村|[苑府庭湾城]|大[厦廈]|宿舍|家属院)"
_BUILDING, _STAIRS, _FLOOR = (
    f"{_N} ?(?:[号號][楼樓]|[栋棟幢座])",
    f"{_N} ?(?:[单單]元|[门門])",
    f"{_N}[楼樓层層F]",
)
_FLAT = f"(?:{_DIGIT}{{3,4}}[室号號房户]?|[一二三四五六七八九零〇幺]{{3,4}}[室号號房]?|{_N}室)"
_ON = "[ ，,-]?"
ADDRESS = (
    f"()[{HANZI}]*(?:{_STREET_NUMBER}{_ON}(?:[{HANZI}]*{_ESTATE})?(?:(?:{_BUILDING}|{_STAIRS}"
    f"|{_FLOOR}){_ON})+{_FLAT}?"
    f"|{_STREET_NUMBER}{_ON}{_FLAT}|{_ESTATE}{_ON}{_BUILDING}{_ON}{_STAIRS}{_ON}(?:{_FLOOR})?{_FLAT}?"
    f"|(?:{_BUILDING}{_ON}(?:{_STAIRS}{_ON})?|{_N}[单單]元)(?:{_FLOOR}{_ON})?{_FLAT}|{_N}[单單]元 "
    f"{_DIGIT}{{3}}"
    rf"|(?:{_ESTATE}|[园園里区區])\d+[楼樓]{_ON}\d{{3,4}}"
    rf"|(?:{_ESTATE}|{_STREET_NUMBER}) ?\d+[-#]\d*-?\d{{3,4}}"
    f"|{_ESTATE}{_ON}(?:{_N}[号號]{_ON}{_FLAT}|{_BUILDING}{_ON}{_FLOOR}之{_N})"
    f"|(?:[我他她家]住在?|我家在|住址|地址|寄到)[是:： ]?[{HANZI}0-9]*{_STREET_NUMBER})"
    f"($|[^0-9０-９{_UNITS}])"
)

_HIDDEN = "***"
_BETWEEN_NEIGHBOURS = [
    PROFILE,
    ADDRESS,
    PHONE,
    PHONE,
    ACCOUNT,
    SHORT_NUMBER,
    LUCKY_NUMBER,
    BARE_ACCOUNT,
    BARE_ACCOUNT,
]
_MASKS = [
    ("(?i)&(?:amp;)*(?:#0*64|#x0*40|commat);", "@"),
    (f"{EMAIL}|{ID_NUMBER}|{PLATE}|{CONTACT}", _HIDDEN),
    (MENTION, f"@{_HIDDEN}"),
    (f"^ *{PUSHER}", f"{_HIDDEN}:"),
    # Some come twice, since a match uses up the one character between two numbers.
    *[(pattern, rf"\1{_HIDDEN}\2") for pattern in _BETWEEN_NEIGHBOURS],
]
# A pattern, its replacement, and what shows that the row only talks about such a thing.
_NAME_MASKS = [
    (REPLY_TO, rf"\1\2\3{_HIDDEN}\4", TALK_OF_A_REPLY),
    (f"{IN_NICKNAME}+(的{VIDEO_KIND}(?:$|[{_BLANK}#]))", rf"{_HIDDEN}\1", TALK_OF_A_VIDEO),
]

# What can stand between a word such as 微信 and the handle in raw text, but is gone once the row is cleaned.
_NOISE = (
    rf"(?:\[[{HANZI}{LATIN}_]{{1,8}}\]|</?[a-z][^<>]*>|&(?:amp;)*#?\w+;|\\[nrt]"
    f"|[{ODD_SPACES}{INVISIBLE}☀-➿{PICTURES}])+"
)


def mask(texts: pa.Array) -> pa.Array:
    """Hide names of users, numbers, handles, and e-mail and street addresses. Nulls stay null.

    If noise or full-width letters keep such a thing from being found, the row comes back without them.
    """
    hidden = _hide(texts)
    noisy = pc.match_substring_regex(hidden, f"{_NOISE}|[{WIDE_ALNUM}]")
    if not pc.any(noisy).as_py():
        return hidden
    plain = _plain(pc.if_else(noisy, hidden, None))
    again = _hide(plain)
    return pc.if_else(pc.not_equal(again, plain).fill_null(False), again, hidden)


def _plain(texts: pa.Array) -> pa.Array:
    texts = pc.replace_substring_regex(texts, f"([{HANZI}：]){_NOISE}", r"\1")
    texts = pc.replace_substring_regex(texts, _NOISE, " ")
    wide = pc.match_substring_regex(texts, f"[{WIDE_ALNUM}]")
    return pc.if_else(wide, pc.utf8_normalize(texts, "NFKC"), texts)


def _hide(texts: pa.Array) -> pa.Array:
    for pattern, replacement in _MASKS:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    for pattern, replacement, unless in _NAME_MASKS:
        hidden = pc.replace_substring_regex(texts, pattern, replacement)
        texts = pc.if_else(pc.match_substring_regex(texts, unless), texts, hidden)
    return texts
