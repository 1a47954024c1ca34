"""The reasons to reject a rewritten row that a pattern can tell, in order of precedence."""

from caifeng.filters.clean.cues import Cue, words
from caifeng.filters.clean.emoticons import READ_ALOUD, REBUS
from caifeng.filters.clean.personal import (
    ACCOUNT,
    AT_SIGNS,
    BARE_ACCOUNT,
    CONTACT,
    EMAIL,
    ID_NUMBER,
    MENTION,
    PHONE,
)
from caifeng.filters.clean.rule import Rejection, any_of

# What the commonest hanzi and marks turn into when UTF-8 is read as GBK.
_MISREAD = "鐨锛銆鈥涓鏄浜鎴璇鍦"
MOJIBAKE = (
    "\ufffd|锟斤拷"
    "|[ã-éï][¡-¿€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]{2}"  # UTF-8 read as Windows-1252
    "|[°-÷]{6}"  # GBK read as Latin-1
    f"|[鐨锛銆鈥鏄鎴鍦].?.?[{_MISREAD}]|[{_MISREAD}].?.?[鐨锛銆鈥鏄鎴鍦]"
)

_POST = "(?:该|此|本|这|抱歉，此)条?(?:评论|回复|内容|微博|帖子?|回答|楼层?|用户)"
_GONE = "(?:删除|屏蔽|折叠|隐藏|注销|封禁)"
_WHOLE_ROW = any_of(
    f"(?:提示[:：]\\s?)?{_POST}(?:已经?被?|被)(?:作者|用户|管理员|版主|博主|系统|或)*{_GONE}(?:[。，].*)? "
    f"(?:评论|内容|回复)已被?{_GONE} 提示[:：]\\s?作者被禁止或删除.* "
    "(?:转发|轉發|转)微[博薄] 分享(?:图片|视频|单曲) (?:查看|评论)(?:图片|配图) 图片评论 网页链接 "
    "[此该]?用户(?:没有|未及时|未)填写?评[价论].* 评价方未及时做出评价.* 系统默认(?:好评|评论) "
    "您已达到本内容的剪贴上限"
)
_TEMPLATE = any_of(
    "我参与了.{0,60}投票 发起的投票 我投给了“ "
    "我刚刚?(?:下载|更新|上传|发表|评论)了.{0,20}(?:微盘|博文|相册) ^通过.{0,30}下载了 ^推荐.{0,30}的帖子《 "
    "^分享自 ^发表了一?篇?博文 对本次活动进行抽奖 更多精彩资讯欢迎访问"
)
_HEADING = r"^第[\d一二三四五六七八九十百]{1,4}(?:章|节|部分|卦|讲) "

_ADVERT = any_of(
    "加我?(?:微信|[微薇威][xX]|[vV][xX信]|(?i:qq)|扣扣)(?:了解|咨询|详[聊谈询]|领取|免费) "
    "(?:关注|搜索?)(?:我的?)?(?:微信)?公众号[:：“「【] 微信搜索?[:：“「【] "
    "(?:需要|有意|感兴趣|想要|有兴趣)的?(?:者|话|朋友|亲们?)?，?(?:请|可以?)?(?:私聊|私信我|私我|加我|加微) "
    "欢迎(?:光临|选购|订购|惠顾).{0,6}(?:小店|本店|淘宝|店铺) (?:招|招聘|诚招)(?:兼职|代理|刷单) "
    "兼职.{0,8}日[结赚入] 刷单.{0,6}日[结赚入] 代开发票 (?:领|领取)(?:优惠券|大额券) "
    "复制(?:这条|这段|本条|此)(?:信息|内容|链接|口令) "
    "转发(?:本条?|此条?)?(?:微博)?(?:并.{0,12})?[就即](?:有机会|可获|可参与|送) "
    "转发[赢送](?:奖|好礼|大奖|话费|门票) 有奖转发"
)

# These are tried on the rows that hold this many digits, of whatever form.
MIN_NUMERALS = 7
NUMBER_REJECTIONS = [
    Rejection("id_number", [], ID_NUMBER, private=True),
    Rejection("phone", [], PHONE, private=True),
]
# This one comes after all the others, which know better what a number is.
OTHER_NUMBER = Rejection("account", [], f"{ACCOUNT}|{BARE_ACCOUNT}", private=True)

_SERVICES = [Cue("微薇威徽vV群加私企扣", "信xX:：号號微薇vVqQ扣群我鹅"), Cue("wWqQ", "xXeEqQ群号號")]
_SALES_TALK = words("加威 众号 私聊 私信 欢迎 兼职 代理 刷单 发票 惠券 额券 复制 转发")
_NOTICES = words("微博 微薄 享视 享单 图片 配图 链接 删除 屏蔽 折叠 隐藏 注销 封禁 户没 户未 方未 默认 剪贴")

REJECTIONS = [
    Rejection("garbled", [Cue("\ufffd锟ã-éï°-÷鐨锛銆鈥鏄鎴鍦")], MOJIBAKE),
    Rejection("email", [Cue(AT_SIGNS), Cue("cC", "oO")], EMAIL, private=True),
    Rejection("mention", [Cue(AT_SIGNS)], MENTION, private=True),
    Rejection("advert", _SERVICES, CONTACT, private=True),
    Rejection("boilerplate", _NOTICES, f"^<?{_WHOLE_ROW}[。.!！>]*$"),
    Rejection("boilerplate", words("投票 投给 我刚 下载 帖子 享自 博文 抽奖 资讯"), _TEMPLATE),
    Rejection("boilerplate", [Cue("章节分卦讲", " ")], _HEADING),
    Rejection("advert", [*_SERVICES, *_SALES_TALK], _ADVERT),
    Rejection("rebus", [Cue(READ_ALOUD)], REBUS),
]
