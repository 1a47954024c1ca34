"""Patterns of what one site or kind of site adds to people's words. A group holds what is to stay."""

from caifeng.filters.clean.characters import HANZI, LATIN
from caifeng.filters.clean.cues import Cue
from caifeng.filters.clean.personal import IN_NICKNAME, PUSHER, VIDEO_KIND
from caifeng.filters.clean.rule import any_of

# Weibo draws its icons with a font, so copied text has a letter or a sign in their place.
ICON_LINK = (
    r"\bO(?:网页链接|抽奖详情|绿洲|微博问答|微博投票|头条文章|[秒美]拍视频)|¡(?:查看[图动][片图]|评论配图)"
    rf"|收起(?:全文)? ?d\b|(?:([ 。！？])收起全文| 收起| 原图|\[组图共\d+张\]| °[{HANZI}][^ ]*) *$"
)
SUPER_TOPIC_ICON = "\ue627 ?[^ #]{1,20}?(?:超话|$|([ #]))"
SUPER_TOPIC = "^[^ ，。！？#看去个的在了进逛刷上这那注]{2,10}超话([ #])"

# A video link shows as its owner's nickname, then 的微博视频.
VIDEO_CUES = [Cue("博拍燃", "视視直故"), Cue("美秒", "拍")]
VIDEO_LINK = (
    rf"(?:([ 。！？!?…~～#】])|\bL){IN_NICKNAME}{{1,30}}的{VIDEO_KIND}($|[ #])"
    rf"|([ 。！？])(?:L?{VIDEO_KIND}|{IN_NICKNAME}{{1,20}}的[美秒]拍) *$"
)
# With nothing before it, no one can tell where the nickname starts.
UNBOUNDED_VIDEO_LINK = f"的{VIDEO_KIND}(?:$|[ #])"

_MORE = any_of("(?:展开|查看|阅读|显示)(?:全文|全部|更多) 全文 展开 更多 详情")
CUT_OFF = (
    rf"(?:\.\.\.|[…⋯]|。。。) ?[(（\[【]?{_MORE} ?[c>》)）\]】]*(?:$| )"
    rf"|展开(?:全文)? ?c(?:$|[^{LATIN}0-9+#语位])"
    r"|(?:[ ，。！？](?:展开|查看|阅读|显示)全[文部]| 全文| 展开|[(（\[【]展开(?:全文)?[)）\]】])[>》]*$"
    r"|^【[^】]*$"
)

# PTT. These run before the text is simplified.
PUSH = f"^ *{PUSHER}"
PTT_FOOTER = r"※ ?(?:[发發]信站|文章[网網]址|[编編][辑輯]) ?[:：].*|(?:-+ ?)?Sent from (?:my |\w*PTT).*"
PTT_TITLE = rf"^(?:(?:Re|Fw) ?[:：] ?)+(?:\[[{HANZI}]{{2}}\] ?)?"

# A shop's review form asks about one aspect after another, and names each with a few of these words.
# The pattern is for Python's `re`, which compiles them once.
_ASPECTS = """
外形 外观 口感 口味 味道 包装 物流 做工 质量 品质 材质 面料 尺码 性价比 服务 环境 分量 份量 音质 音效 画质
续航 手感 气味 售后 配送 颜值 性能 屏幕 新鲜度 舒适度 透气性 便携性
"""
_QUALIFIERS = """
拍照 效果 运行 速度 待机 时间 其他 特色 特点 产品 商品 宝贝 整体 总体 评价 使用 感受 体验 大小 尺寸 厚薄 厚度
程度 轻薄 散热 游戏 表现 安装 难易 操作 功能 清洁 保湿 控油 滋润 吸收 持久 适合 肤质 肤感 质感 质地 上身
舒适 版型 款式 颜色 细节 工艺 设计 新鲜 生产 日期 保质 营养 成分 价格 发货 快递 态度 客服 卖家 噪音 声音
容量 制冷 制热 节能 能耗 耗电 动力 电池 充电 显示 画面 灵敏 便捷 方便 印刷 纸张 内容 装帧 色泽 香味 起泡 去污
柔软 透气 防滑 耐磨 情况 是否 合身 合适 人群 食用 方法 大家 印象 能力 空间 外表 材料 肉质 个头 静音 等级 穿着
"""
_ASPECT, _WORD = any_of(_ASPECTS), any_of(_ASPECTS + _QUALIFIERS)
_FORM_LABEL = f"(?:{_WORD}(?:[/和与及]?{_WORD}){{1,2}}[度性感]?|{_ASPECT}|追评|追加评[论价]|初次评[论价])"
_CHOICE = (
    "(?:颜色分类|机身颜色|套餐类型|存储容量|网络类型|尺码"
    "|鞋码)[:：] ?[^ ，。；;]{0,12}[0-9A-Z色][^ ，。；;]{0,12}"
)
FORM_LABEL = (
    rf"(^|[ ，。！；;!~～])(?:{_CHOICE}(?:$|[ ；;])|{_FORM_LABEL} ?[:：]|[【「]{_FORM_LABEL}[】」][:：]?)"
)
FORM_LABEL_ENDS = "".join(word[-1] for word in (_ASPECTS + _QUALIFIERS).split()) + "性感评论价类型量码"

# Reviewers note the day on which they saw a film, or their score.
_MONTH, _DAY = "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_TIME = r"(?: \d\d?:\d\d(?::\d\d)?)?"
_LONG_DATE = rf"(?:19|20)\d\d(?:{_MONTH}{_DAY}|[-./](?:{_MONTH}|[1-9])[-./](?:{_DAY}|[1-9])){_TIME}"
_DATE = rf"(?:{_LONG_DATE}|[12]\d(?:{_MONTH}{_DAY}|[./]{_MONTH}[./]{_DAY}){_TIME})"
_SEEN = "(?:重[看温]|[一二三]刷|补标|观影|看过|[观记])?"
LEADING_STAMP = (
    rf"^(?:{_DATE} ?{_SEEN}[-—–－_:：，,。|｜/ ]+|[(（\[【#](?:{_DATE}|\d\.\d)[)）\]】#] ?"
    rf"|20\d\d年\d\d?月\d\d?日{_SEEN} ?[-—:：|｜]+ ?)([{HANZI}{LATIN}“《])"
)
DATE_IN_THE_SENTENCE = r"^[\d ./:，,—-]+(?:[是到至的]|就是|[这那]一?天|对我)"
TRAILING_STAMP = rf"(?:([。！？!?~～…]) ?| |[-—]+|[(（]){_LONG_DATE}[)）]?$|[(（]\d+(?:秒|分钟|小时)前[)）]$"
DATE_AS_OBJECT = rf"(?:[是在到于为至从]|日期|时间|生日|密码)[ (（]{_DATE}|\d[-—]+{_DATE}"


def drop_repeated_name(text: str) -> str:
    """Weibo writes a super-topic as 名字#名字#. Both go, unless the sentence needs the name."""
    parts = text.split("#")
    kept = [parts[0]]
    for tag, after in zip(parts[1::2], parts[2::2], strict=False):
        name = tag.removesuffix("[超话]").removesuffix("超话")
        before = kept[-1].rstrip().removesuffix("超话")
        if len(name) < 2 or not before.endswith(name):
            kept += [f"#{tag}#", after]
            continue
        rest = before.removesuffix(name)
        apart = rest[-1:] in " ，。！？" and not after.startswith(("的", "是"))
        kept[-1:] = [rest if apart else before, after]
    return "".join(kept) + (f"#{parts[-1]}" if len(parts) % 2 == 0 else "")
