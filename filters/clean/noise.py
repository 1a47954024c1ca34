"""Patterns of what stands around people's words. A group holds what is to stay."""

from caifeng.filters.clean.characters import CLOSERS, HANZI, LATIN, OPENERS, WIDE_MARKS
from caifeng.filters.clean.personal import AT, MENTION, NAME

# Links, with the label that announces them. Some corpora have lost the colon, or all after it.
_DOMAIN = r"\b(?:[a-z0-9-]+\.){1,4}(?:com|cn|net|org|cc|tv|me|io|tw|hk|jp|be|ly|gl)"
_URL_START = rf"(?i:(?:https?|ftp|ed2k)[:：]?//|https?:|magnet:\?|\bwww\.[a-z0-9-]+\.|{_DOMAIN}/)"
_LABEL = "(?:话题)?(?:详情|地址|链接|网址|来自|我在(?:这里)?) ?[:：] ?"
VIDEO_ID = r"\b(?:(?i:av)\d{6,}|BV1[A-Za-z0-9]{9})\b"
URL = rf"(?:{_LABEL})?{_URL_START}[!#-&*-;=?-Z\\^-z|~]*"
# A link must not swallow the sign that opens a topic or a name.
URL_BEFORE_A_SIGN = (
    rf"(?:{_LABEL})?{_URL_START}[!$-&*-;=?A-Z\\^-z|~]*?(#[^# /]*[{HANZI}][^#]*#|(?://)?@[\w-]*[{HANZI}])"
)

# Other people.
REPLY = (
    rf"^ *回[复覆復](?: ?(?:{AT}[^:：@ ]{{0,30}} ?[:：]|{NAME} [:：]|{AT}{NAME} |\d+[#楼] ?[:： ])"
    f"| (?:{NAME})?[:：])"
)
REPOST = rf"[/／] ?[/／] ?(?:{AT}.*|$)|[/／] ?{AT}{NAME} ?[:：].*"
QUOTED_USER = rf"(?:回复|([^ ] ?)){AT}{NAME}[:：].*"
MENTIONS = f"(?:{MENTION}[:：]? ?)+"
NO_NAME = ".．。,，:：;；*'’?？!！…·~～"
NAMELESS_MENTION = f"(^|[ ，。！？]){AT}+[{NO_NAME}]+ ?"
# Without the name, "我和@某人 去了" is no sentence. Such a row keeps it, and is rejected for it.
NAME_IS_NEEDED = (
    rf"(?:[和跟与给被向让把]|[^不对]对) ?{AT}{NAME}|[的是为像]{AT}{NAME}[ ，][{HANZI}]|{AT}{NAME} 的"
    rf"|[{HANZI}]{AT}{NAME}[，。][{HANZI}]|{AT} {NAME}|{AT}[我你他她]们?[了的啊吧]?(?:$|[ ，。！？])"
    rf"|\d[KkPp]?{AT}\d"  # 4K@60Hz
)

# Clients and forum software.
_DEVICE = "(?i:iphone|ipad|android|s1[ -]?next|stage1st|客户端|手机|小米|华为)"
CLIENT = (
    f"(?:[-—–]+ ?(?:来自|发自|发送自)[^，。！？]*{_DEVICE}[^，。！？]*"
    f"|(?:(?:^| )[来发]自(?:我的)?|发自我的) ?{_DEVICE}[ -~]*(?:客户端|手机)?"
    r"|[(（] ?分享自[^()（）]*|(?:^| )IP属地[:：] ?[^ ，。]+ ?)$"
)
NOTICE = (
    r"本帖最后由 ?\S{1,20} ?于 ?\d[\d :/-]+编辑|^\S+ 发表于 ?\d[\d :/-]+"
    r"|[(（] ?(?:分享自|来自 ?@)[^()（）]*[)）]"
)
ADDRESS_AND_TIME = r"(?:\d{1,3}(?:\.\d{1,3}){3} \d\d/\d\d(?: \d\d:?\d\d)?| \d\d/\d\d \d\d:?\d\d) ?$"
PLACEHOLDER = (
    rf"^(转发微博)。? .*|([ {WIDE_MARKS}!?.,~])(?:转发微[博薄]。?|查看图片|图片评论|评论配图|网页链接) ?$"
)

# Topics. One that the sentence needs loses only its signs.
_TOPIC = "[^# ](?:[^#]{0,38}[^# ])?"
TOPIC_AS_SUBJECT = f"#({_TOPIC})#(的[^确])"
TOPICS_AT_AN_EDGE = f"^(?: ?#{_TOPIC}#)+|(?: ?#{_TOPIC}#)+ ?$|(?: #[{HANZI}][^# ]*)+ ?$"
TOPIC_INSIDE = f" #{_TOPIC}#|#({_TOPIC})#"
STRAY_HASH = f"^#([{HANZI}][^#]*)$|^([^#]*[{HANZI}{WIDE_MARKS}]) ?#$"
SHARP = rf"(?:^|[^{LATIN}])[A-G]#|\d#[楼线号房]"

# Books.
_SQUARE_NOTE = r"(?:\[(?:\^?\d{1,3}|注\d*)\]|［\d{1,3}］|〔\d{1,3}〕|【\d{1,3}】)"
_ROUND_NOTE = r"(?:[①-⑳]|[(（]\d{1,2}[)）])"
PICTURE = r"\[插图\]"
FOOTNOTE = f"([{HANZI}{WIDE_MARKS}{CLOSERS}]){_SQUARE_NOTE}+"
ROUND_FOOTNOTE = f"([{HANZI}{CLOSERS}！？]){_ROUND_NOTE}+|(。){_ROUND_NOTE}+$"
# The same marks number the items of a list, or refer to them.
LIST = f"(?:^|[ ：:；;，,。、（(】第图表式或和与见选是]){_ROUND_NOTE}.|{_ROUND_NOTE}班"
TONED = "āáǎàēéěèīíǐìōóǒòūúǔùǖǘǚǜ"
PINYIN = f"([{HANZI}])[(（][a-zü]{{0,4}}[{TONED}][a-zɡ]{{0,3}}[)）]"
# A dictionary of xiehouyu explains a saying, or how to read a word of it. A pun, as in 照旧（舅）, stays.
_READING = f"（[a-z]{{1,6}}(?: [a-z]{{1,6}}){{0,2}} ?(?:[{HANZI}][^（）]*)?）"
GLOSS = (
    f"^([{HANZI}，（）]+——[{HANZI}，；（）]+)（(?:①?比匕?喻|喻指|指|形容)[^（）]{{2,}}）?$"
    f"|^([{HANZI}，]+){_READING}([{HANZI}，]*——)|^([{HANZI}，]+——[{HANZI}，]+){_READING}"
)
# A dictionary lists every answer that a xiehouyu has, but a speaker says one.
_CLAUSE = f"[{HANZI}，（）]+"
OTHER_ANSWERS = f"^({_CLAUSE}——{_CLAUSE})(?:[；;]{_CLAUSE})+$"
OTHER_RIDDLES = rf"^(?:{_CLAUSE}\|)+({_CLAUSE}——)"

_CHINESE_NUMBER = "[一二三四五六七八九十]"
_CHINESE_ITEM = f"(?:[二三四五六七八九]?十)?{_CHINESE_NUMBER}、"
_ITEM = rf"(?:\d{{1,3}} ?[、．.)）]|[(（](?:\d{{1,2}}|{_CHINESE_NUMBER})[)）]|[①-⒛]、?|{_CHINESE_ITEM})"
NUMBERS = "0-9①-⒛(（一二三四五六七八九十"
NUMBERING = f"^{_ITEM} ?([{HANZI}“《])"
# Numbers that are words (985、双一流), ranges (3、四月), and a list with more items to come.
NOT_NUMBERING = (
    r"^(?:985|211|996|11[09]|120|233|315|360|404|520|555|618|666)"
    rf"|^(?:\d+|{_CHINESE_NUMBER}+)、(?:{_CHINESE_NUMBER}|两)[、十百千万月年线级等楼号点岁季]"
    rf"|.\D{_ITEM}[ {HANZI}]"
)

# Punctuation.
SPACED = f"{WIDE_MARKS}{OPENERS}{CLOSERS}~".replace("‘", "").replace("’", "")
NEEDLESS_SPACE = f" +([{SPACED}]) *|([{SPACED}]) +|( ) +"
NEEDLESS_COMMA = "([^，])，([。！？]|，[^，])"
_DANGLING = " ，,、；;：:"
NO_START = f"{_DANGLING}。”’）》」』•●◆◇■◎○·※★☆►❑➢➤⊙∷◌|»．□√✓║/"
NO_END = f"{_DANGLING}@/|`“（(「《【\\●◆■ﾉ﹏"
# Some keyboards put an apostrophe where the comma is, and people pause with it.
APOSTROPHE_AS_PAUSE = f"^([^']*[{HANZI}])'+([{HANZI}][^']*)?$"
BACKTICKS_AS_PAUSE = f"([{HANZI}])[`｀]+([{HANZI}])"
EMPTY_BRACKETS = rf"(^|[^{LATIN}0-9])(?:[(（【\[] ?[)）】\]])+"
ENCLOSED = '^(?:“([^“”]*)”?|([^“”]*)”|‘([^‘’]*)’|「([^「」]*)」|『([^『』]*)』|"([^"]*)"|【([^【】]*)】)$'
# A highlight often starts or ends inside a quotation.
HALF_A_PAIR = (
    f"^([^‘’]*[{HANZI}。！？])’([^‘’{HANZI}{LATIN}][^‘’]*)?$|^([^‘’]*：)?‘([{HANZI}][^‘’']*)$|^([^【\\[]*)】$"
)
