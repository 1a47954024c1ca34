"""Patterns of emoji codes such as [doge], and of faces drawn with characters."""

from caifeng.filters.clean.characters import HANZI, LATIN
from caifeng.filters.clean.rule import any_of

# Sites add codes all the time, so a code is known by its shape and place. Only between two hanzi,
# where brackets may as well hold a word of the sentence, must it be one of the common names.
_COMMON = any_of(
    "[泪心汗衰酷哼呆晕怒囧赞强弱吐笑耶困拜爱色萌嘘哭亲疼钟狗] .?.?笑 笑哈哈 [大流]哭 笑哭 .泪 泪目 泪流满面 喜极而泣 "
    "捂. 哈哈 嘻嘻 呵呵 亲亲 抱抱 拜拜 羞羞 [挖抠]鼻屎? 爱你 思考 吃瓜 妙啊 害羞 滑稽 [吃震]惊 惊[喜恐讶呆] 可[怜爱] "
    "无[语奈] 鼓掌 威武 [花爱红伤开比]心 心碎 太开心 抓狂 委屈 [呲龇]牙 蛋糕 生[病气] [馋闭撇歪]嘴 辣眼睛 给力 发呆 鄙视 "
    "[悲哀]伤 围观 奥特曼 蜡烛 失望 口罩 疑[惑问] 黑线 调皮 阴险 月亮 太阳 灵魂出窍 嫌弃 浮云 [猪狗拳]头 兔子 好奇 跪了 "
    "懒得理你 小情绪 支持 星星眼? 哦呼 胜利 尴尬 拥抱 保佑 祈祷 怒骂 愤怒 [左右]哼哼 话筒 飞吻 噢耶 睡觉 熊猫 语塞 看看你 "
    "赞[同啊] 点赞 打哈[气欠] 爱心传递 花痴 神马 草泥马 玫瑰 鲜花 吐舌头? 为难 做?鬼脸 怪我咯 翻?白眼 斜眼 挤眼 酸了 "
    "加油 加油武汉 礼物 互粉 偷乐 拜托 惶恐 抱拳 握手 拍手 崩溃 [巨流擦]汗 脸红 纠结 机智 再见 难过 傲娇 干杯 摊手 允悲 "
    "二哈 喵喵 皱眉 嘿哈 旺柴 裂开 破涕为笑 得意地?笑? 米奇比心 插图 图片 表情 (?i:doge|good|ok)"
)
_WORD = f"{HANZI}{LATIN}0-9"
_FROM_A_PACK = (
    rf"[{_WORD}，！]{{1,12}}_[{_WORD}！？~]{{1,10}}|[{LATIN}]{{1,6}}[{HANZI}]{{1,5}}\d?|[a-z]:\d+ ?"
)
_LONG_NAME = rf"[{HANZI}{LATIN}][{_WORD}\-!！]{{1,7}}"
_LAST_NAME = rf"(?:{_LONG_NAME}|[{HANZI}])"

KNOWN_CODE = rf"[\[［](?:{_COMMON}|{_FROM_A_PACK})[\]］]"
# The first group is the neighbour, which stays.
CODE_ENDING_A_CLAUSE = rf"(?:\[{_LAST_NAME}\])+($|[ \[，。！？,.!?~～…；#@（(])"
CODE_OPENING_A_CLAUSE = rf"(^|[ \]，。！？,.!?~～…；#])\[{_LONG_NAME}\]"
CUT_OFF_CODE = rf"\[[{HANZI}a-z]{{0,3}}$"
INDEXING = rf"[{LATIN}]\[[{LATIN}][{LATIN}0-9]*\]"
TYPED_CODE = (
    "[(（【](?:手动)?(?:狗头(?:保命)?|滑稽|(?i:doge)(?:-..)?|捂脸|笑哭|[龇呲]牙|摊手|斜眼笑?|大雾|逃)[)）】]"
    "|:[a-z][a-z_]{2,30}:"
)

# Characters that faces are drawn with and that formulas and glosses hardly use.
FACE_PARTS = "_^＾＿￣¯´｀`ˊˋ˘˙ˇ•●⊙◎▽∀∇∩╯╰╥┯□﹏﹃︶︿ωДд∠✪≧≦｡･・°ﾟ゜¬ㄒಡಥ๑ง눈╹◕◡‿"
_ARMS = "ヽヾ╮╭╰╯ノﾉงづつっゞ٩۶و┑┍┐┌ㄟㄏ〜╱╲ψΣ∑☞✧︵┻━┴┬─"
_OUTSIDE = f"[{_ARMS}\\\\/_<>]"
_INSIDE = f"(?:[^{HANZI}{LATIN}0-9()（）]|[oOTvwxmQ3][^{HANZI}{LATIN}0-9()（）]|[口皿益艸])"
_BRACKETED = rf"[(（]{_INSIDE}{{0,8}}[oOT3]?[{FACE_PARTS}]{_INSIDE}{{0,10}}[oOT]?[)）]"
BRACKETED_FACE = rf"\b[oO]{_BRACKETED}(?:[oO]\b)?|{_OUTSIDE}{{0,3}}{_BRACKETED}(?:{_OUTSIDE}{{1,6}}|[oO]\b)?"
EYES = "→←^＾>＞<＜=＝⊙●◎╥┬≧≦-"
BARE_FACE = (
    rf"(?:[{EYES}](?:[_＿]{{1,3}}|[﹏▽ω︿])[{EYES}]|\b[Tt][_^]+[Tt]\b|\^[oO0.-]?\^|[=＝][ .。][=＝]|- -)\|*"
)
