"""Pairs for the output that judges a large model's contexts: written ones, and wrong ones."""

import numpy as np
import pandas as pd

# Answers about the task. {} is the start of the sentence.
OFF_TASK = [
    "这句话不适合作为回复", "这句话没有合适的上文", "无法确定甲说了什么", "抱歉，我不能回答",
    "好的，我明白了", "以下是我写的上一句", "这是一句名言，不是对话", "没有合适的答案", "这句话无法构成对话",
    "我不明白你的要求", "无法生成", "输入有误，请重新输入", "这段文字是书摘", "这是一条网友评论",
    "上一句可能是", "需要我再写几个吗？", "希望对你有帮助", "该内容无法处理", "不适用", "这句话意思不明确",
    "乙的回复是{}", "这句话的意思是{}", "{}的上一句是什么", "“{}”不像聊天用语", "请写出甲说的那句话",
    "请提供更多信息",
]  # fmt: skip


def large_model_pairs(written, bad, seed=0):
    """The `written` pairs, and as many wrong ones: mismatched, garbled, off the task, or among the `bad`."""
    random = np.random.default_rng(seed)

    def some(rows, share):
        return rows.sample(min(len(rows), round(share * len(written))), random_state=random)

    def garbled(context):
        cuts = sorted(random.integers(1, max(2, len(context)), 3))
        parts = [context[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        return "".join(reversed(parts))

    mismatched, broken, off_task = some(written, 0.55), some(written, 0.12), some(written, 0.08)
    wrong = [
        mismatched.assign(context=np.roll(mismatched.context.to_numpy(), 1)),
        broken.assign(context=broken.context.map(garbled)),
        off_task.assign(context=[random.choice(OFF_TASK).format(text[:6]) for text in off_task.text]),
        some(bad, 0.25),
    ]
    rows = pd.concat([written.assign(written=1.0), pd.concat(wrong).assign(written=0.0)], ignore_index=True)
    return rows[["context", "text", "written"]]
