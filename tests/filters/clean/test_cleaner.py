import json

import numpy as np
import pyarrow as pa
import pytest

from caifeng.filters.clean import Clean, mask

REWRITTEN = {
    "回复 @小鹿，早安 :你说得很对": "你说得很对",
    "回复@小鹿 你说得很对": "你说得很对",
    "有道理 // @小鹿:多喝热水\n//@阿青:哈哈": "有道理",
    "真的假的@小鹿: 明天放假": "真的假的",
    "这家店真不错的@小鹿 @阿青": "这家店真不错的",
    "＠小鹿　快来看日出": "快来看日出",
    "@小鹿[doge]快来看日出": "快来看日出",
    '<p>第一段</p><p>第二<b>段</b></p><a href="https://example.com/a.gif">查看图片</a>': "第一段 第二段",
    "[quote]别人的话[/quote]这才是[b]我的[/b]话": "这才是我的话",
    "他说&amp;amp;quot;好&amp;quot;": '他说"好"',
    "一行&nbsp;一行\r\n又一行": "一行 一行 又一行",
    "今晚开播 详情:http://example.com/a?b=1&c=2": "今晚开播",
    "图在这里 https//example.com/a.jpg": "图在这里",
    "这游戏真好玩 —— 来自 Xiaomi MI 9, Android 11上的 S1Next-鹅版 v2.5": "这游戏真好玩",
    "本帖最后由 小鹿 于 2022-3-4 12:30 编辑 这游戏真好玩": "这游戏真好玩",
    "今天吃了火锅 来自iPhone客户端": "今天吃了火锅",
    "要打两剂不是吗 192.0.2.1 06/11 12:29": "要打两剂不是吗",
    "很有道理～转发微博": "很有道理～",
    "[从没见过]今天真开心[某某娘_转圈][f:213][新表情]": "今天真开心",
    "现在不敢去[大哭][大哭]总觉得可怕": "现在不敢去 总觉得可怕",
    "说得真好，[鼓掌]，我也同意[": "说得真好，我也同意",
    "一定是这样的（手动狗头）:smile:": "一定是这样的",
    "全家出游👨‍👩‍👧🇨🇳真开心🤷‍♀️": "全家出游 真开心",
    "明天也要加油(ง •̀_•́)ง": "明天也要加油",
    "终于通关了= =全收集难吗→_→": "终于通关了 全收集难吗",
    "明天想去吃#酸菜鱼#呢#周末##吃货#": "明天想去吃酸菜鱼呢",
    "#流浪地球#的特效真不错": "流浪地球的特效真不错",
    "青青陵上柏①，磊磊涧（jiàn）中石（2）。": "青青陵上柏，磊磊涧中石。",
    "（3）把目标[插图]写下来": "把目标写下来",
    "• 等一等…………再说————好吗": "等一等……再说——好吗",
    "萧乾的成绩很显著，給他点赞": "萧乾的成绩很显著，给他点赞",
    "回复 小鹿：你说得很对": "你说得很对",
    "回复 :你说得很对": "你说得很对",
    '<a class="member_mention">@小鹿</a>快来看日出': "快来看日出",
    "真的好看[赞R][哭惹R]大家快去看": "真的好看 大家快去看",
    "[em]e100[/em]今天真开心/呲牙": "今天真开心",
    "看[这篇文章](https://example.com/a)就懂了![图](http://example.com/b.png)": "看这篇文章就懂了",
    "说得真好 IP属地：北京": "说得真好",
    "这段真好看 L小鹿的微博视频": "这段真好看",
    "\x1b[32m今天真开心\x1b[0m": "今天真开心",
    "有九成即90%!的(MISSING)人同意": "有九成即90%的人同意",
    "手榴弹捣蒜　——　危险；冒险;悬（玄）": "手榴弹捣蒜——危险",
    "這本書的原著是甚麼": "这本书的原著是什么",
}

UNHARMED = """\
读过《红楼梦》和<Harry Potter>的人
这套房子2.5万一平，1、2月份还要涨
1、2月份是一年里最冷的时候
3、四月的北京风很大
985、双一流都不是终点
1.先洗菜 2.再切菜 3.最后下锅
2.5万人参加了这场比赛
常见的有三种：①公认的指标；②行业标杆
门锁连上你家的[蓝牙]网关以后才能用
[美]海明威写的《老人与海》
终于看了[十二怒汉]，名不虚传
取值范围是[0,1]，写成a[i]或list[index]
#1 是最好的 #2 也还不错
我觉得C#和F#都比Java好用
莴笋炒蒜苗——亲（青）上加亲（青）
他只有两条路——要么留下；要么离开。
因为懂得，所以慈悲
老师也分两种——有的人一辈子都在埋头做学问，写了许多文章，却从来不会给学生讲课；有的人课讲得非常好，学生人人都喜欢，却写不出文章
寻寻觅觅，冷冷清清，凄凄惨惨戚戚。
汀洲采白蘋，日落江南春。
这是国家AAAAA级景区，我穿XXXXL
他活在1929-1933年的经济危机里
这台手机3999-4999元，不算贵
微信iPhone版和QQ Music都更新了
我百分之七十的收入来自手机游戏
大卫·芬奇的电影（Zodiac）真好看
函数f(x)的值域是(0,1)，面积为x^2
记录生活（×）骗人养猫（✓）
武汉加油！武汉加油！
“慢慢来”比“快一点”更难做到
这是艾伦の后宫吗
我最喜欢的歌手是Taylor Swift
种瓜得瓜，种豆得豆。
他的评论已经被删除了，真可惜
这次检测的人群1142215人，都是阴性
全国人口是1411778724人，还在增长
这群人真好玩2333333333
他张口就要1000000000，谁给得起
圆周率约等于3.1415926535，背不下去了
这群孩子生于2008-2012年
""".splitlines()

REJECTED = {
    "empty": ["", " \u200b", "。。。", "@小鹿 #晚安# 😂"],
    "garbled": ["今天天气".encode().decode("cp1252", "replace"), "我们的锟斤拷", "鎴戜滑鐨勪笘鐣"],
    "not_chinese": ["오늘 날씨가 좋네요", "これは本当に面白い映画", "see you tomorrow 哈", "20220202"],
    "repetitive": ["他急了！他急了！他急了！", "加油加油加油加油"],
    "boilerplate": [
        "轉發微博",
        "转发微博。 某某:别人的话",
        "提示: 该帖被管理员或版主屏蔽",
        "此用户没有填写评价。",
        "第三章 选择写作方式",
    ],
    "advert": ["衣服可代购，有需要的私信我", "欢迎光临本店，全场五折"],
    "mention": ["昨天我和@小鹿 一起去爬山了", "好想@ 小鹿来看看", "为了@小鹿，我也会去看"],
    "rebus": ["小区里又查出了🐏性"],
}

PRIVATE = {
    "phone": [
        "13800138000",
        "138 0013 8000",
        "138-0013-8000",
        "138.0013.8000",
        "138，0013，8000",
        "1 3 8 0 0 1 3 8 0 0 0",
        "１３８００１３８０００",
        "138\u200b0013\u200b8000",
        "138😂0013😂8000",
        "138[doge]0013[从没见过]8000",
        "138<b>0013</b>8000",
        "138&nbsp;0013&nbsp;8000",
        "一三八零零一三八零零零",
        "+86 138 0013 8000",
        "+8613800138000",
        "010-62345678",
        "0755）2345 6789",
        "０１０－６２３４５６７８",
        "0912-345-678",
        "400-123-4567",
        "+1 202 555 0123",
        "电话：6234567",
        "打62345678",
    ],
    "email": [
        "reader@example.com",
        "reader ＠ example．com",
        "reader&#64;example.com",
        "reader#163.com",
        "reader(at)gmail点com",
    ],
    "id_number": ["11010519491231002X", "110105 19491231 0021", "6222 0212 3456 7890"],
    "advert": ["加微信readerabc", "vx：reader_01", "QQ群 123456789", "加我１２３４５６７８"],
}


def clean(text, split=False, **settings):
    cleaned = Clean(**settings).apply(pa.array([text]), np.array([split]))
    return list(zip(cleaned.texts.to_pylist(), cleaned.verdicts.reasons.to_pylist(), strict=True))


def by_reason(table):
    return [(text, reason) for reason, texts in table.items() for text in texts]


def test_shared_cases(shared):
    for case in map(json.loads, (shared / "cases/clean.jsonl").read_text("utf-8").splitlines()):
        expected = case["expect"] or []
        kept = [text for text, reason in clean(case["text"], case.get("kind") == "highlight") if not reason]
        assert kept == ([expected] if isinstance(expected, str) else expected), case["why"]


@pytest.mark.parametrize(("text", "expected"), REWRITTEN.items())
def test_noise_goes(text, expected):
    assert clean(text) == [(expected, None)]


@pytest.mark.parametrize("text", UNHARMED)
def test_good_text_is_not_touched(text):
    assert clean(text) == [(text, None)]
    assert mask(pa.array([text])).to_pylist() == [text]


@pytest.mark.parametrize(("text", "reason"), by_reason(REJECTED))
def test_rejections_name_their_reason(text, reason):
    assert clean(text)[0][1] == reason


@pytest.mark.parametrize(("secret", "reason"), by_reason(PRIVATE))
def test_personal_data_is_rejected_and_masked(secret, reason):
    texts = pa.array([f"有事请找{secret}，随时都在"])
    verdicts = Clean().apply(texts).verdicts
    assert (verdicts.reasons.to_pylist(), verdicts.details.to_pylist()) == ([reason], [None])
    assert mask(texts).to_pylist() == ["有事请找***，随时都在"]


@pytest.mark.parametrize(
    ("before", "number"),
    [
        ("粉丝群：", "123456789"),
        ("交流群", "7654321"),
        ("书友裙【", "８７６５４３２１"),
        ("粉丝群[doge]", "87654000"),
        ("进群 ", "123 456 789"),
        ("进群", "八七六五四三二一"),
        ("加群慢慢聊吧 ", "894561237"),
        ("在下Q", "87654321"),
        ("UID:", "87654321"),
        ("找", "1029384756"),
    ],
)
def test_account_numbers_are_rejected_and_masked(before, number):
    texts = pa.array([f"欢迎大家来玩，{before}{number}{after}" for after in ("", "，随时都在")])
    verdicts = Clean().apply(texts).verdicts
    assert (verdicts.reasons.to_pylist(), verdicts.details.null_count) == (["account"] * 2, 2)
    assert mask(texts).to_pylist() == [text.replace(number, "***") for text in texts.to_pylist()]


def test_mask_hides_names_and_numbers_side_by_side():
    texts = pa.array(["回复@小鹿:找 ＠deer.01 吧", None, "13800138000 13900139000 13700137000"])
    assert mask(texts).to_pylist() == ["回复@***:找 @*** 吧", None, "*** *** ***"]


def test_mask_sees_an_escaped_at_sign():
    assert mask(pa.array(["找&#64;小鹿 和&amp;#x40;阿青"])).to_pylist() == ["找@*** 和@***"]


@pytest.mark.parametrize(
    ("piece", "reason"),
    {
        **dict.fromkeys(
            ["也许明天会更好。", "但愿人长久。", "因为懂得，所以慈悲。", "在这个世界上没有捷径。"]
        ),
        **dict.fromkeys(
            ["因为天就要黑了。", "在这个过程中要有耐心。", "你去哪里？”母亲问道，“快回来。"], "fragment"
        ),
    }.items(),
)
def test_a_piece_must_stand_alone(piece, reason):
    cleaned = Clean().apply(pa.array([f"天晴了。{piece}"]), np.array([True]), max_chars=5)
    assert cleaned.verdicts.reasons.to_pylist()[-1] == reason


def test_the_detail_is_the_matched_phrase():
    details = Clean().apply(pa.array(["今天天气真好", "衣服很好看，有需要的私信我"])).verdicts.details
    assert details.to_pylist() == [None, "需要的私信我"]


@pytest.mark.parametrize(
    "pieces",
    [
        ["老师说：“慢慢来。比较快。”", "学生们（都累了。真的！）听完就安静下来了。"],
        ["古人说过‘学而时习之。不亦说乎。’", "读书原来是一件这样快乐的事情啊？！"],
        ["“你还好吗？”母亲隔着一扇门轻轻地问了一句。", "屋子里始终没有人回答。"],
        ["墙上写着一句It’s fine的英文。", "路过的人都停下来看了看。"],
    ],
)
def test_splitting_keeps_out_of_quotes_and_brackets(pieces):
    assert clean("".join(pieces), split=True) == [(piece, None) for piece in pieces]
    assert clean("".join(pieces)) == [("".join(pieces), None)]


def test_pieces_are_cleaned_and_judged():
    text = "1.每天都要留一点时间给自己。\n2.不要在深夜做决定。因此要早睡。这很重要。这世界很大。"
    assert clean(text, split=True) == [
        ("每天都要留一点时间给自己。", None),
        ("不要在深夜做决定。", None),
        ("因此要早睡。", "fragment"),
        ("这很重要。", "fragment"),
        ("这世界很大。", None),
    ]


def test_only_marked_rows_over_the_limit_are_split():
    texts = pa.array(["天晴了。雨停了。", "天晴了。雨停了。", "天晴。雨停。", "天晴了。雨停了。"])
    cleaned = Clean().apply(texts, np.array([True, False, True, True]), max_chars=6)
    assert cleaned.rows.tolist() == [0, 0, 1, 2, 3, 3]


def test_simplifying_can_be_turned_off():
    assert clean("他看著我笑了[doge]", simplify=False) == [("他看著我笑了", None)]
    assert clean("這樣說沒關係", simplify=False) == [("這樣說沒關係", None)]
    assert clean("轉發微博", simplify=False) == [("轉發微博", "boilerplate")]


def test_trace_lists_each_change():
    assert Clean().trace("回复@小鹿:這樣也好[doge]") == [
        ("reply", "這樣也好[doge]"),
        ("emoji_code", "這樣也好"),
        ("simplify", "这样也好"),
    ]
    assert Clean().trace("这样也好") == []
    assert Clean().trace("好\udcff[doge]") == [("emoji_code", "好?")]
