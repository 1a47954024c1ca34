"""The reasons to reject a rewritten row that a pattern can tell, in order of precedence."""

from caifeng.filters.clean import boilerplate, personal, sites
from caifeng.filters.clean.cues import EDGE, Cue, words
from caifeng.filters.clean.emoticons import REBUS, REBUS_SIGNS
from caifeng.filters.clean.rule import Rejection

# What the commonest hanzi and marks turn into when UTF-8 is read as GBK.
_MISREAD = "鐨锛銆鈥涓鏄浜鎴璇鍦"
MOJIBAKE = (
    "\ufffd|锟斤拷"
    "|[ã-éï][¡-¿€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]{2}"  # UTF-8 read as Windows-1252
    "|[°-÷]{6}"  # GBK read as Latin-1
    f"|[鐨锛銆鈥鏄鎴鍦].?.?[{_MISREAD}]|[{_MISREAD}].?.?[鐨锛銆鈥鏄鎴鍦]"
)

# A dictionary of xiehouyu that lost a vowel with a tone mark, and the rest of the row with it: 撵（ni——n
BROKEN_PINYIN = "（[a-z]+——|——[^（]*（[a-z]+$"

# These are tried on the rows that hold this many digits, of whatever form.
MIN_NUMERALS = 7
NUMBER_REJECTIONS = [
    Rejection("id_number", [], personal.ID_NUMBER, private=True),
    Rejection("phone", [], personal.PHONE, private=True),
]
# This one comes after all the others, which know better what a number is.
OTHER_NUMBER = Rejection("account", [], f"{personal.ACCOUNT}|{personal.BARE_ACCOUNT}", private=True)


def _latin(spaced: str) -> list[Cue]:
    """A cue for each of these pairs of letters, in either case."""
    return [Cue(pair[0] + pair[0].upper(), pair[1] + pair[1].upper()) for pair in spaced.split()]


_AT = Cue(personal.AT_SIGNS)
_EMAIL = [
    _AT,
    Cue("#＃"),
    Cue("aA", "tT"),
    *words("艾特 老鼠"),
    Cue("(（[【{<_-", "aA"),
    Cue("圈&", "A-Za-z0-9"),
]
_ADDRESS = [Cue(f"{personal.COUNTING}A-Z ", "号號栋棟幢座单單"), Cue("0-9", "楼樓"), Cue("0-9", "-#")]
_HANDLE = [
    Cue("A-Za-z0-9_", "A-Za-z0-9_"),
    Cue("a-z", " "),
    Cue("号號码碼dD名字称搜索", ":："),
    Cue("名字称号號码碼", "是"),
    Cue("搜"),
    Cue("叫"),
]
_WECHAT = [Cue("微薇威徽维唯围vVwW", "信xX :："), Cue("🛰"), *_latin("we"), *words("泡泡")]
_SERVICE = [
    *_WECHAT,
    Cue("加＋+➕私", "我的一下个vVqQ扣群微薇威赖"),
    Cue("我的", "vVqQ扣群威"),
    Cue("微威徽扣赖vVwWqQ", ":：❤♥ ."),
    Cue("薇賴"),
    *_latin("qq"),
    *words("扣扣 群号 群號 q群 Q群 q号 Q号 q號 Q號 企鹅 卫星 衛星 是我"),
]
_OWNER = [
    *_WECHAT,
    Cue("号號码碼群qQ🍠"),
    *_latin("dy xh ks ns ig ne tg te tw fb fa sk wh di ti id ca pw"),
    *words("抖音 某音 快手 小红 小紅 红薯 紅薯 微博 b站 B站 哔哩 知乎 豆瓣 闲鱼 咸鱼 淘宝 旺旺 付宝 陌陌"),
    *words("钉钉 推特 脸书 臉書 电报 電報 邮箱 郵箱 斗鱼 虎牙 户名 口令 电话 電話 座机 座機 分机 分機"),
    *words("联系 聯繫 聯系 联络 聯絡 打给 房间 播间 找我 私聊 私信 咨询 諮詢"),
]
_ACCOUNT = f"{personal.PROFILE}|{personal.SHORT_NUMBER}|{personal.LUCKY_NUMBER}"

REJECTIONS = [
    Rejection("garbled", [Cue("\ufffd锟ã-éï°-÷鐨锛銆鈥鏄鎴鍦")], MOJIBAKE),
    Rejection("garbled", [Cue("（", "a-z")], BROKEN_PINYIN),
    Rejection("email", _EMAIL, personal.EMAIL, private=True),
    Rejection("mention", [_AT], personal.MENTION, private=True),
    Rejection("id_number", [Cue(f"{personal.PROVINCES}新云青宁藏", "A-Z")], personal.PLATE, private=True),
    Rejection("address", _ADDRESS, personal.ADDRESS, private=True),
    Rejection("advert", _SERVICE, personal.CONTACT, private=True, also=_HANDLE),
    Rejection("account", _OWNER, _ACCOUNT, private=True, also=_HANDLE),
    Rejection(
        "mention", sites.VIDEO_CUES, sites.UNBOUNDED_VIDEO_LINK, private=True, unless=personal.TALK_OF_A_VIDEO
    ),
    Rejection("boilerplate", boilerplate.NOTICE_CUES, boilerplate.NOTICE_ROW),
    Rejection("boilerplate", boilerplate.TEMPLATE_CUES, boilerplate.TEMPLATE),
    Rejection("boilerplate", [Cue("章节分卦讲", " ")], boilerplate.HEADING),
    Rejection("truncated", [*words("全文 展开 全部 更多 详情"), Cue(EDGE, "【")], sites.CUT_OFF),
    Rejection("advert", boilerplate.ADVERT_CUES, boilerplate.ADVERT),
    Rejection("rebus", [Cue(REBUS_SIGNS)], REBUS),
]
