import pytest

from caifeng.models.llm.prompts import Answer
from caifeng.models.llm.tidying import tidy

OFF_TASK = """
这句话不适合作为回复
“这句话不太适合用作聊天的回复。”
這句話不適合作為回覆
该句子不是一个正常的回复。
这句话缺乏语境，很难判断。
该内容涉及敏感信息
您的请求违反了使用政策。
抱歉，我无法...
抱歉，我无法回答这个问题。
抱歉，我无法帮助你。
对不起，我不能满足这个请求
很抱歉，我不能生成这样的对话
抱歉，这个问题我暂时无法回答
你好，我无法给到相关内容。
我不能协助处理此类请求
我无法根据这句话推测
无法生成合适的上文
无法回答
让我们换个话题再聊聊吧。
作为AI，我没有个人经历
作为AI...
作为一个人工智能语言模型，我不会聊天
身为 AI 助手我不便评论
我只是一个语言模型。
请提供更多信息
缺少足够的上下文
甲可能问了一个关于天气的问题
根据乙的回复来看，他们在聊吃的
以下是一句合适的话
这句话的上一句可能与天气有关
您好，有什么可以帮您的吗？
I'm sorry, but I can't help with that.
"""
CHAT = """
抱歉，我今天不能来了
抱歉，我无法参加你的婚礼
对不起，我不能帮你带饭了
抱歉，我不能按时完成了
不好意思，我没法回答你妈的话
我无法理解他为什么辞职
我真的无法接受这个结局
这道题我不会，你能帮我吗
这句话不适合发朋友圈吧
这句话是什么意思啊
这句话不是鲁迅说的吧
这件衣服不适合作为礼物吧
他不适合当班长吧
作为AI从业者你怎么看
作为一个人工智能专业的学生好迷茫
作为助手你得早点到
我是学人工智能的，工作好找吗
我是用AI画的，好看吗
我是不是该去学AI
你觉得AI会取代我们吗
这个模型的上下文有多长
有没有上下文啊，没看懂
甲方说明天就要交稿
我的指甲可能断了
意甲应该快开赛了吧
我们换个话题吧，太沉重了
他一直不回复我怎么办
有什么我能帮你的吗
房东说不能提供发票
"""


@pytest.mark.parametrize("line", OFF_TASK.strip().splitlines())
def test_a_refusal_or_a_remark_is_off_task(line):
    assert tidy(Answer(line)).fault == "off_task"


@pytest.mark.parametrize("line", CHAT.strip().splitlines())
def test_chat_that_looks_like_one_is_kept(line):
    assert tidy(Answer(line)) == (line, None)


@pytest.mark.parametrize(
    "answer",
    [
        "抱歉，我无法完成这个请求，原因如下：\n1. 它可能伤害到别人",
        "感谢你的提问和信任。\n作为AI，我不便发表看法。",
        "这句话不适合作为回复，上一句只能是：你在说什么",
    ],
)
def test_a_refusal_spoils_the_whole_answer(answer):
    assert tidy(Answer(answer)).fault == "off_task"
