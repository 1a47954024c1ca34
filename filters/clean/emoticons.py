"""Patterns of emoji, of their codes such as [doge], and of faces drawn with characters."""

from caifeng.filters.clean.characters import HANZI, LATIN
from caifeng.filters.clean.rule import any_of

# Pictures, but not the signs that sentences are built with (→ √ ✓ × ○ □ ♭ ♯ ♂ ♀ ★).
EMOJI = "\u20d0-\u20ff↔-↙↩↪⌚⌛⌨⏏⏩-⏺Ⓜ▪▫▶◀◻-◾☀-☄☇-☯☸-☿♔-♬♰-✒✔✖✙-➿⤴⤵⬅-⬇⬛⬜⭐⭕〰〽㊗㊙\U0001f000-\U0001faff"
# Inside a sentence these are read as words (🐏性, 🈶人), so it would not be whole without them.
READ_ALOUD = "🐎🐴🐏🐑🐸🐔🐮💊🈶🈚➕➗🌿🌶"
REBUS = f"[{HANZI}][{READ_ALOUD}][{HANZI}]|[🈶🈚][{HANZI}]"

# Sites add codes all the time, so a code is known by its shape and place. Only between two hanzi,
# where brackets may as well hold a word of the sentence, must it be one of the common names.
_COMMON = any_of(
    "[泪心汗衰酷哼呆晕怒囧赞强弱吐笑耶困拜爱色萌嘘哭亲疼] .?.?笑 笑哈哈 [大流]哭 笑哭 .泪 泪目 泪流满面 "
    "喜极而泣 捂. 哈哈 嘻嘻 呵呵 亲亲 抱抱 拜拜 羞羞 [挖抠]鼻屎? 爱你 思考 吃瓜 妙啊 害羞 滑稽 [吃震]惊 "
    "惊[喜恐讶呆] 可[怜爱] 无[语奈] 鼓掌 威武 [花爱红伤开比]心 心碎 太开心 抓狂 委屈 [呲龇]牙 蛋糕 生[病气] "
    "[馋闭撇歪]嘴 辣眼睛 给力 发呆 鄙视 [悲哀]伤 围观 奥特曼 蜡烛 失望 口罩 疑[惑问] 黑线 调皮 阴险 月亮 "
    "太阳 灵魂出窍 嫌弃 浮云 [猪狗拳]头 兔子 好奇 跪了 懒得理你 小情绪 支持 星星眼? 哦呼 胜利 尴尬 拥抱 "
    "保佑 祈祷 怒骂 愤怒 [左右]哼哼 话筒 飞吻 噢耶 睡觉 熊猫 语塞 看看你 赞[同啊] 点赞 打哈[气欠] 爱心传递 "
    "花痴 神马 草泥马 玫瑰 鲜花 吐舌头? 为难 做?鬼脸 怪我咯 翻?白眼 斜眼 挤眼 酸了 加油 加油武汉 礼物 互粉 "
    "偷乐 拜托 惶恐 抱拳 握手 拍手 崩溃 [巨流擦]汗 脸红 纠结 机智 再见 难过 傲娇 干杯 摊手 允悲 二哈 喵喵 "
    "皱眉 嘿哈 旺柴 裂开 破涕为笑 得意地?笑? 米奇比心 图片 表情 (?i:doge|good|ok)"
)
_WORD = f"{HANZI}{LATIN}0-9"
_FROM_A_PACK = (
    rf"[{_WORD}][{_WORD}，！ ]*_[{_WORD}！？~]+|[a-z]{{2,4}}[{HANZI}]{{1,4}}\d?|[a-z]:\d+ ?"
    f"|[{HANZI}]+R|[{_WORD}]+-圣诞"
)
_NAME = rf"[{HANZI}{LATIN}][{_WORD}\-!！]{{1,7}}"
_PAUSE = r" ，。！？,.!?~～…；#"
_COUNTRY_OR_DYNASTY = "美英法德日俄苏意奥加澳韩清明元宋唐晋汉"

KNOWN_CODE = rf"(?:[\[［](?:{_COMMON}|{_FROM_A_PACK})[\]］])+"
# It stands for a pause there, and the clauses would run together without one.
CODE_BETWEEN_CLAUSES = f"([{HANZI}]){KNOWN_CODE}([{HANZI}])"
CODE_ENDING_A_CLAUSE = rf"(?:\[(?:{_NAME}|[{HANZI}])\])+($|[{_PAUSE}\[@（(])"
# A site's length limit often cuts the last code short.
CODE_OPENING_A_CLAUSE = rf"(^|[{_PAUSE}\]])\[(?:{_NAME}|[{HANZI}])\]|\[[{HANZI}a-z]{{0,2}}$"
WORD_IN_BRACKETS = "|".join(
    [
        rf"[{LATIN}]\[[{LATIN}][{LATIN}0-9]*\]",  # list[index]
        rf"\[[{_COUNTRY_OR_DYNASTY}]\] ?[{HANZI}]",  # an author's
        r"(?:看[了过]|叫做?|名为|写[着道]|[和与比如]|这部|电影|标[注着]|点击)\[",
        r"\](?:的|里|是|和|与|一样|这部)",
    ]
)

_TYPED = "狗头 狗头保命 滑稽 捂脸 笑哭 龇牙 呲牙 摊手 扶额 斜眼笑 大雾"
TYPED_INITIALS = "手" + "".join(name[0] for name in _TYPED.split())
TYPED_CODE = (
    rf"[(（【](?:手动)?(?:{any_of(_TYPED)}|[dD]oge(?:-..)?)[)）】]|/doge\b|#\([{HANZI}]{{1,4}}\)"
    "|/(?:狗头|捂脸|笑哭|[呲龇]牙|斜眼笑)|:[a-z][a-z_]{2,30}:"
)

# Characters that faces are drawn with and that formulas and glosses hardly use.
FACE_PARTS = "_^＾＿￣¯ˉ´｀`ˊˋ˘˙ˇ•●⊙◎▽∀∇∩╯╰╥┯﹏﹃︶︿ωДд∠✪≧≦｡･ﾟ゜¬ㄒಡಥ๑ง눈╹◕◡‿"
_ARM = r"[ヽヾ╮╭╰╯ノﾉงづつっゞ٩۶و┑┍┐┌ㄟㄏ╱╲ψΣ∑︵┻━┴┬─\\/_]"
_FEATURE = f"[^{HANZI}{LATIN}0-9()（）]"
_FEATURES = f"(?:[oOTvwxmQ3口皿益艸]?{_FEATURE})*[oOT3]?"
_HEAD = f"[(（]{_FEATURES}[{FACE_PARTS}]{_FEATURES}[)）]"
BRACKETED_FACE = rf"(?:\b[oO]|<?{_ARM}{{0,2}}){_HEAD}(?:{_ARM}+|[oOy]\b)?"

MOUTHS = "_＿﹏▽ω︿"
_EYE = "[→←^＾>＞<＜=＝⊙●◎╥┬〒≧≦￣ˉ╰╯-]"
BARE_FACE = (
    rf"(?:{_EYE}[{MOUTHS}]{{1,3}}{_EYE}|\b[Tt][{MOUTHS}^]+[Tt]\b|\^[oO0q. -]?\^|[=＝][ .。][=＝](?:b\b)?"
    r"|- -\B|>[.．]<|(?:==|><)$)\|*"
)
