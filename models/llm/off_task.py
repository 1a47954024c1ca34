"""Tell a language model's refusals, and its remarks on the task, from lines of chat.

People apologise, decline and talk about AI too. So a pattern needs words that point at the request itself,
or at the speaker being a model.
"""

import re

# The Traditional forms of the characters below, since a model may answer in either script.
SIMPLIFIED = str.maketrans(
    "為個語這話無請內適覆復應對協滿處題違關讓們換幫麼該類訊資當據辦論義測斷確暫務規範則夠詞",
    "为个语这话无请内适复复应对协满处题违关让们换帮么该类讯资当据办论义测断确暂务规范则够词",
)
MODEL = (
    r"(?:AI|人工智能|人工智慧|大?型?语言模型|大模型|(?:智能|虚拟)助手|聊天机器人)"
    r"\s*(?:大?型?语言模型|模型|助手|程序)?"
)
SORRY = r"(?:抱歉|对不起|不好意思|遗憾)"
CANNOT = r"(?:无法|不能够?|没有?办法|没法|不便|不会|不可以|拒绝)"
FOR_YOU = r"(?:[为帮给向替]助?[你您])?(?:直接|准确|继续)?"
SERVE = r"(?:提供|生成|协助|回答|回应|满足|完成|处理|执行|给[出到]|创作|编写|续写|推[测断]|讨论|参与|评论)"
REQUEST = r"(?:请求|指令|(?:这类|此类|这种|相关|该|此|敏感)的?(?:内容|信息|话题|问题|任务|要求|对话))"
THE_INPUT = (
    r"(?:[这该此][句段][话子]?|(?:[这该此][个条段些]?|[你您]?(?:提供|给出|给定|输入)的|[你您]的)"
    r"(?:句子|回复|文本|文字|内容|输入|请求|语句)|^内容|^输入|原句)"
)
TURN = r"(?:回复|回应|回答|答复|对话|上文|上一句|前一句|聊天(?:内容|记录|的))"

REFUSAL = re.compile(
    "|".join(
        [
            rf"(?:[作身]为|我只?是)(?:一?[个名款位][^，。,]{{0,16}}?)?\s*{MODEL}(?:[，,。！!.…]|我|$)",
            r"作为(?:一[个名])?助手[，,]?\s*我(?:无法|不能)",
            rf"{SORRY}.{{0,16}}无法{FOR_YOU}(?:{SERVE}|帮助?[你您](?:[。！!]|$)|[…。.]|$)",
            rf"{SORRY}.{{0,12}}(?:{CANNOT}|帮不了)(?:{FOR_YOU}(?:生成|协助)|.{{0,10}}(?:{REQUEST}|这[个一](?:问题|话题|任务)))",
            rf"{CANNOT}{FOR_YOU}(?:{SERVE}|理解|接受).{{0,12}}{REQUEST}",
            rf"(?:^|我|[，,])(?:暂时|目前)?无法{FOR_YOU}(?:生成|提供帮助|(?:回答|回应|协助)(?:[你您]的|这个|[，。]|$))",
            rf"{CANNOT}(?:根据|从|为|针对).{{0,12}}(?:生成|推[测断]|写出)",
            rf"(?:{CANNOT}|难以)(?:生成|推[测断]|确定|写出|给出|找到|构造).{{0,8}}(?:上文|[上前]一句|语境|甲说)",
            rf"不太?(?:适合|适宜|宜|能)(?:作为|用作|当作|用于|用来|生成).{{0,8}}{TURN}",
            rf"{THE_INPUT}.{{0,8}}(?:不是|不像|不构成|并非).{{0,10}}{TURN}(?:[，。]|$)",
            rf"{THE_INPUT}.{{0,8}}(?:涉及|包含|含有|带有|存在|违反).{{0,8}}"
            r"(?:敏感|不当|不适|违规|违法|暴力|色情|歧视|冒犯|攻击性|侮辱|政策|准则|规范|规定)",
            rf"{THE_INPUT}.{{0,6}}(?:缺[乏少].{{0,4}}(?:语境|背景|信息)|不完整|(?:含义|语义)不明)",
            r"(?:缺[乏少]|(?<!有)没有|需要)(?:足够|更多|具体|明确)?的?上下文|上下文(?:信息)?不(?:足|明确|完整)",
            r"请[你您]?(?:提供|补充|给出)(?:更多|更?具体|完整|一下上下文|上下文|其他|另一)",
            r"让我们换个话题|还没有?学[习会](?:如何|怎么)回答|超出了我的(?:能力|知识|服务)范围[，。]",
            r"\bas an? (?:AI|language model)|\bI(?: can(?:no|['’])t| am unable to|['’]m unable to| won['’]t) "
            r"(?:help|assist|provide|generate|comply|fulfil|create|answer)",
        ]
    ),
    re.IGNORECASE,
)
# 甲 and 乙 are the speakers of the prompt. 甲方 and 乙肝 are words of chat.
REMARK = re.compile(
    "|".join(
        [
            r"(?<![指趾盔铠马美花意德西中法英荷装])[甲乙](?:可能|应该|会|先|所)?(?:说|问|回复|的(?:回复|话|那句|发言))",
            r"根据(?:上下文|[你您](?:提供|给出)的|[你您]的要求|题目要求)",
            r"^(?:好的[，,]\s*)?(?:以下|下面)是.{0,16}(?:句|对话|上文|回复|答案)",
            rf"{THE_INPUT}的(?:上文|[上前]一句)(?:可能|可以|应该)",
            r"有什么我?(?:可以|能够?)帮(?:助|到)?您|我(?:可以|能)帮助你",
        ]
    )
)


def is_refusal(line: str) -> bool:
    """Whether the line declines the task. Anywhere in an answer, it spoils the whole answer."""
    return bool(REFUSAL.search(line.translate(SIMPLIFIED)))


def is_remark(line: str) -> bool:
    """Whether the line talks about the task. An answer may hold such a line beside a good one."""
    return bool(REMARK.search(line.translate(SIMPLIFIED)))
