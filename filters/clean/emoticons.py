"""Patterns of emoji, of their codes such as [doge], and of faces drawn with characters."""

from caifeng.filters.clean.characters import HANZI, LATIN
from caifeng.filters.clean.rule import any_of

# Pictures, but not the signs that sentences are built with (→ √ ✓ × ○ □ ♭ ♯ ♂ ♀ ★).
EMOJI = "\u20d0-\u20ff↔-↙↩↪⌚⌛⌨⏏⏩-⏺Ⓜ▪▫▶◀◻-◾☀-☄☇-☯☸-☿♔-♬♰-✒✔✖✙-➿⤴⤵⬅-⬇⬛⬜⭐⭕〰〽㊗㊙\U0001f000-\U0001faff"
# Inside a sentence these are read as words (🐏性, 🈶人), so it would not be whole without them.
READ_ALOUD = "🐎🐴🐏🐑🐸🐔🐮💊🈶🈚➗🌿🌶"
REBUS = (
    f"[{HANZI}][{READ_ALOUD}][{HANZI}]|[🈶🈚][{HANZI}]|➕[油班入上个我群微薇]"
    f"|[🛰🐧🍠][^{LATIN}0-9，。！？]{{0,4}}[{LATIN}0-9_]{{5}}"
)
REBUS_SIGNS = f"{READ_ALOUD}➕🛰🐧🍠"
PLUS = f"([{HANZI}{LATIN}0-9] ?)➕( ?[{HANZI}{LATIN}0-9])|➕([{LATIN}0-9])"
EMOJI_RUN = f"(?:[{EMOJI}][♂♀]?)+"
# Between hanzi an emoji stands for a pause, unless a particle follows it.
EMOJI_BETWEEN_CLAUSES = f"([{HANZI}]){EMOJI_RUN}([{HANZI}])"
EMOJI_BEFORE_A_PARTICLE = f"{EMOJI_RUN}([的了着们吧吗呢嘛])|(口罩)😷+"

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
    "皱眉 嘿哈 旺柴 裂开 破涕为笑 得意地?笑? 米奇比心 图片 表情 (?i:doge|good|ok) "
    "打call 20[12]\\d 好喜欢 好爱哦 羞嗒嗒 微风 狗子 鸡腿 墨镜 星光 许愿 白蜡烛 爱心发光 江南style 求关注 "
    "有、厉害 带感 围脖 好囧 好棒 悲催 吐血 痛苦 紧张 撒花 送花花 抱一抱 苦涩 叹气 社会社会 让我看看 "
    "脱单doge "
    "藏狐 热 困惑 快哭了 感动 送心 来看我 不看 泣不成声 尬笑 赞R 舔屏 憧憬 污 哇 哇哈哈 加一 打脸 天啊 冷汗 "
    "一键三连 音乐 "
)
_WECHAT_ENGLISH = any_of(
    "Smile Grimace Drool Scowl Sob Shy Cry Awkward Angry Tongue Grin Frown Chuckle Joyful Slight Smug Panic "
    "Sweat Laugh Shocked Dizzy Speechless Clap Trick Whimper Kiss Facepalm Smirk Smart Concerned Hey Lol "
    "Emm Onlooker GoForIt Doge Wow Respect Hug Heart Rose ThumbsUp Shake Peace Salute Worship Party"
)
_WORD = f"{HANZI}{LATIN}0-9"
_FROM_A_PACK = (
    rf"[{_WORD}][{_WORD}，！ ]*_[{_WORD}！？~]+|[a-z]{{2,4}}[{HANZI}]{{1,4}}\d?|[a-z]:\d+ ?"
    rf"|s:[{_WORD}]+(?::[^\[\] ]+)?|(?:em|ac|emoji|face|tb):?\d+:?|:[{_WORD}_]+:?|/(?:cp|[{HANZI}]{{1,3}})|cp"
    f"|[{_WORD}]*[{HANZI}][RH]|[{_WORD}]+-圣诞|{_WECHAT_ENGLISH}"
)
_NAME = rf"[{HANZI}{LATIN}][{_WORD}\-!！]{{1,7}}"
_PAUSE = r" ，。！？,.!?~～…；#"
_COUNTRY_OR_DYNASTY = "美英法德日俄苏意奥加澳韩清明元宋唐晋汉"

KNOWN_CODE = rf"(?:[\[［](?:{_COMMON}|{_FROM_A_PACK})[\]］])+"
# It stands for a pause there, and the clauses would run together without one.
CODE_BETWEEN_CLAUSES = f"([{HANZI}]){KNOWN_CODE}([{HANZI}])"
# So does a code of any name, if it is doubled or a clause plainly ends or starts beside it.
_ANY_CODE = rf"\[(?:{_NAME}|[{HANZI}])\]"
UNKNOWN_CODE_BETWEEN_CLAUSES = (
    rf"([啊吧呢呀吗哦啦嘛哈哟喔])(?:{_ANY_CODE})+([{HANZI}])|([{HANZI}])(?:{_ANY_CODE}){{2,}}([{HANZI}])"
    rf"|([{HANZI}]){_ANY_CODE}([我你他她但]|[不可]过|[可还真]是|真的|希望|今天|大家|好[想吧]|谢谢|哈哈)"
)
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
    rf"[(（【](?:手动)?(?:{any_of(_TYPED)}|[dD]oge(?:-..)?)(?:[)）】]|$)|[/#]doge\b|:[a-z][a-z_]{{2,30}}:"
)
# Tieba, Discuz, Bangumi and WeChat.
FORUM_CODE = (
    rf"(?:#[(（](?:[{HANZI}]{{1,5}}|[a-zA-Z]+(?:,[^()]*)?)[)）]|\(#[{HANZI}]{{1,4}}\)|image_emoticon\d*"
    r"|\{:[^{} ]{1,20}:\}|\(bgm\d+\)|/:[!-.0-~]{1,10})+"
)
# QQ writes a slash and a name. Some names are also words, as in 开心/难过, so a clause must end before them.
_FACES = (
    "微笑 撇嘴 发呆 得意 流泪 害羞 闭嘴 大哭 尴尬 发怒 调皮 [呲龇]牙 惊讶 冷汗 抓狂 偷笑 白眼 惊恐 流汗 憨笑 "
    "咒骂 折磨 骷髅 敲打 擦汗 抠鼻 鼓掌 糗大了 坏笑 [左右]哼哼 哈欠 鄙视 委屈 快哭了 阴险 亲亲 抱拳 勾引 "
    "飞吻 "
    "狗头 捂脸 笑哭 斜眼笑 滑稽 泪奔 卖萌 托腮 喷血 小纠结 吃瓜 心碎 示爱 猪头 凋谢 转圈 磕头 怄火"
)
_WORDS = (
    "色 睡 酷 吐 困 嘘 晕 衰 吓 强 弱 笑 赞 哭 难过 可爱 傲慢 饥饿 奋斗 疑问 再见 可怜 玫瑰 爱心 蛋糕 咖啡 "
    "啤酒 西瓜 太阳 月亮 礼物 拥抱 握手 胜利 拳头 爱你 菜刀 炸弹 无奈 惊喜 加油 OK"
)
SLASH_INITIALS = "呲龇左右" + "".join(name[0] for name in f"{_FACES} {_WORDS}".split())
_SLASHED = f"/{any_of(f'{_FACES} {_WORDS}')}"
SLASH_CODE = (
    f"([ ，。！？,.!?~～…了啊吧呢呀吗哦啦嘛哈你])(?:{_SLASHED})+($|[{_PAUSE}])"
    f"|(?:(?:{_SLASHED}){{2,}}|/{any_of(_FACES)})($|[^的着地了和或与是等都/])"
)

# Characters that faces are drawn with and that formulas and glosses hardly use.
FACE_PARTS = (
    "_^＾＿￣¯ˉ´｀`ˊˋ˘˙ˇ•●⊙◎▽∀∇∩╯╰╥┯﹏﹃︶︿ωДд∠✪≧≦｡･ﾟ゜¬ㄒಡಥ๑ง눈╹◕◡‿зε°"
    "﹁〃▿△▼・⑉〆ᴗ˃˂ᵕ◔◉❛ఠ′‵▔㉨ᐛ˵꒳⌒ˍ˶ᗜ⁄ㅂㅅ☉⊿＞＜"
)
# Any sign beside a face belongs to it, but for those that sentences are written with.
_PUNCTUATION = r""" ，。！？,.!?；;：:、…—~～“”‘’"'《》「」【】\[\]()（）#@%￥$"""
_ARM = f"[^{_WORD}{_PUNCTUATION}]"
_FEATURE = f"[^{HANZI}{LATIN}0-9()（）]"
_FEATURES = f"(?:[oOTvwxmQ3口皿益艸]?{_FEATURE})*[oOT3]?"
_INSIDE = f"{_FEATURES}[{FACE_PARTS}]{_FEATURES}"
_HEAD = f"[(（ʕ꒰](?:{_INSIDE}[)）ʔ꒱](?:[」∠ _]+[)）])?|{_FEATURE}{_INSIDE}$|:3[)」∠ ]+\\))"
BRACKETED_FACE = rf"(?:\b[oOm]|{_ARM}{{0,4}}){_HEAD}(?:{_ARM}+|[oOybdm]\b)?"

MOUTHS = "_＿﹏▽ω︿"
_EYE = "(?:[→←^＾>＞<＜=＝⊙●◎╥┬〒≧≦≥≤￣ˉ╰╯눈ಠಥ¬﹁ㄒ•;*+-]|┭┮)"
BARE_FACE = (
    rf"(?:{_EYE}[{MOUTHS}]+{_EYE}|[\^＾][oO0q3vw. -]?[\^＾]|[=＝][ .。][=＝](?:b\b)?|[=＝][口皿w][=＝]"
    r"|- -\B|-[.。]-|[>＞](?:[.．3wvoO口▽]|[/／\\]+)[<＜]|/_\\|(?:==|><|=[03]=)$)[|#]*"
    r"|¯?\\_[(（]ツ[)）]_/¯?|︶︿︶"
)
DIZZY_FACE = "[@＠][_＿.﹏]+[@＠]"
# Faces of letters. Beside another Latin word, or after a verb that takes it, one may be a name: Adobe XD.
LETTER_FACE = (
    r"\b(?:[xX][dD]+|Q[AWVUOwvuoa]Q|q[awvu]q|T[AWVOwvoa]T|O[AwvW]O|o[wv]o|[Uu]w[Uu]|(?i:or[z2]+)|OT[ZLz]"
    r"|[QTqtOo0][_＿﹏▽ω^口皿]+[QTqtOo0]|[QTOo]\.[QTOo]|T T)\b|囧rz"
)
LETTERS_AS_A_NAME = (
    rf"(?:[{LATIN}]{{2}} |[用学叫.])(?i:xd|tat|ovo|oao)\b"
    r"|(?i:xd|tat)(?:卡|[软文]件|[是和与的]|测验| [A-Z][a-z])"
)
SMILEY = rf"([{HANZI}，。！？~～…] ?)[:;]-?[)(DPp]+($|[ ，。！？])"
BRACKET_OPEN = r"[(（][^)）]*[:;]-?\)"
# On PTT, QQ is a crying face. Elsewhere it is the messenger, so a clause must end before it,
# or the row be in Traditional characters.
CRYING = (
    "([了啊喔啦惹耶欸吧吗嗎呢呀哦嘛哭惨慘怜憐们們] ?|好想[吃喝去要看][^A-Za-z]*|[难難][过過] ?|可惜 ?"
    "|[這們個麼沒來還說對會為國時過買錢難灣點嗚][^A-Za-z]*)QQ+($|[ ，。！？])"
)
MESSENGER = "(?:[用加上开玩聊登录陆载删装册掉弃盗换成到有我你他她]|忘记?)了 ?QQ|[用加上玩的個聊和跟] ?QQ|微信"
