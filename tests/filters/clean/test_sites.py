"""Noise by the kind of source that brings it, each with the near misses that must stay."""

import pyarrow as pa
import pytest

from caifeng.filters.clean import Clean, mask

# What stands between ⟦ and ⟧ goes. After a →, what it becomes.
NOISE = r"""
海边的风吹得人好舒服⟦ 2厦门·曾厝垵 ⟧
海边的风吹得人好舒服！⟦2三亚⟧
终于拿到毕业证了⟦ 2云岭师范大学⟧
排了两个小时的队⟦ 成都·宽窄巷子 显示地图⟧
这里的秋天太美了。⟦ 加拿大·Banff National Park⟧
这里的秋天太美了⟦ 📍南山植物园⟧
第一次自己包饺子⟦ 阿青爱吃_的微博视频 2西安⟧
第一次自己包饺子！⟦L阿青的酷燃视频⟧
⟦L阿青的微博视频 ⟧第一次自己包饺子
今天的风好大⟦ 收起全文d⟧
今天的风好大⟦ O网页链接 ¡评论配图⟧
⟦林阿青超话 ⟧新歌真的好好听
⟦林阿青#林阿青[超话]# ⟧新歌真的好好听
新歌真的好好听⟦ 林阿青#林阿青#⟧
我觉得林阿青⟦#林阿青#⟧唱得最好
汤底很鲜⟦ http://t.cn/A6x#巷口小面# #晚饭#⟧
汤底很鲜⟦http://t.cn/A6x@阿青⟧
⟦回复阿青_07:⟧明天见
⟦回复阿青·小鹿：⟧明天见
⟦@. ⟧明天一起吃饭吧
⟦回复@:⟧明天一起吃饭吧
⟦推 deer0412: ⟧明天一起吃饭吧
⟦Re: [问卦] ⟧明天会放假吗
明天会放假吗⟦ ----- Sent from JPTT on my iPhone⟧
⟦外形外观：⟧颜色很正⟦ 运行速度：→ ⟧一点也不卡
⟦【口味】⟧偏甜，⟦包装：⟧很严实
⟦颜色分类：黑色 尺码：XL ⟧穿着正合适
⟦追评：⟧用了一个月还是很好
⟦2021.3.14 ⟧比想象中好看
⟦【20190507】⟧比想象中好看
⟦210314重看，⟧比想象中好看
比想象中好看。⟦2021/03/14⟧
这道菜真下饭⟦[吧唧H]→ ⟧明天还要做
这道菜真下饭啊⟦[某个新表情]→ ⟧明天还要做
这道菜真下饭⟦#(呵呵)→ ⟧明天还要做
这道菜真下饭⟦#(pic,9a7f,560,420)image_emoticon25⟧
这道菜真下饭⟦{:12_345:}[s:a2:不明觉厉][em07]⟧
这道菜真下饭⟦/偷笑/玫瑰⟧
这道菜真下饭⟦/撇嘴→ ⟧明天还要做
辛苦大家了⟦/玫瑰⟧
辛苦大家了⟦/::)/:strong/:,@P⟧
好吃⟦😋→ ⟧好看⟦🎉🎉→ ⟧香⟦👍🏻→ ⟧下次还来
你也太可爱⟦😂⟧了吧
奶茶⟦➕→+⟧炸鸡就是快乐
又没赶上末班车⟦ orz⟧
又没赶上末班车⟦T_T→ ⟧只好走回去
⟦QwQ⟧又没赶上末班车⟦ xDD⟧
又没赶上末班车了⟦QQ⟧
被你夸得不好意思⟦>////<⟧
被你夸得不好意思⟦ :-)⟧
被你夸得不好意思⟦@_@⟧
⟦ヽ(°▽°)ノ⟧终于放假了⟦_(:3」∠)_⟧
⟦٩(ˊᗜˋ*)و⟧终于放假了⟦ʕ•ᴥ•ʔ⟧
终于放假了⟦（手动滑稽⟧
放假了⟦\r\n→ ⟧去看海⟦\ud83d\ude02\xa0⟧
⟦\u4eca\u5929→今天⟧去看海
⟦>> ⟧慢就是快。
⟦## ⟧慢就是快。
⟦- [x] **⟧慢⟦**⟧就是快。⟦ ^3300-7-120⟧
⟦> 📌 ⟧慢就是快。⟦ > ⏱ 2023-05-01 08:30:00 ^3300-7-120⟧
⟦------⟧慢就是快⟦______⟧
⟦★★★⟧慢就是快⟦★★★⟧
上半场不错⟦-----我是分割线-----→ ⟧下半场太闷
⟦⽩⽇→白日⟧依⟦⼭→山⟧尽，⟦⻩→黄⟧河⟦⼊→入⟧海流
大家都等⟦著→着⟧你，别⟦著→着⟧急
好久不见⟦'→ ⟧最近好吗
""".strip().splitlines()

SCRIPTS = {
    "這是兩人合著的第一本書": "这是两人合著的第一本书",
    "《邊城》沈從文著，寫得真美": "《边城》沈从文著，写得真美",
    "他著有《雅舍小品》等書": "他著有《雅舍小品》等书",
    "她編著的教材還在賣": "她编著的教材还在卖",
    "他捧著《邊城》看著，為之所著迷": "他捧着《边城》看着，为之所着迷",
    "音樂配合著畫面": "音乐配合着画面",
    "颱風假又沒有放到QQ": "台风假又没有放到",
}

NEAR_MISSES = r"""
我最喜欢的导演 大卫·芬奇
欢迎大家来北京·三里屯
今天好累 2点才睡
我们宿舍一共 2个人
快去看他的微博视频
阿青的微博视频拍得真不错
去看下那个超话 全是好消息
这个故事到这里才慢慢展开
没想到老师让我们背诵全文
我想要的还有更多
回复很简单：不去
回复你一句：不去
他回复我：明天见
总结：味道很好，下次还来
一个字：绝
20210314是我们的纪念日
2021年3月14日我们搬了家
我们的纪念日是 2021.3.14
早上一般喝咖啡/啤酒
不管开心/难过都要好好吃饭
猪肉已经涨到36元/斤
我用Adobe XD画的原型
很久没有登录QQ
我已经卸载了QQ
他手臂上有个tattoo
括号里写着(见下文:)
文件放在C:\new\temp里
字符串里用\n表示换行
-5度的早上真不想起床
>3个人就得换大桌了
他**的还真**说对了
今天好开心啊~~~
这部著作让他成了著名的学者
很多人跟著名导演合作过
他说'好'就走了
我是在一个公众号上看到的
他昨天私信我说不来了
有需要帮忙的地方就联系我
点击率高不代表内容好
这条评论被删除的原因是什么
我的微信是iphone版的
这个视频在b站1234567播放量了
抖音2020年就开始做电商了
有问题可以打电话12345投诉
客服电话95588一直打不通
这台手机12999元太贵了
我的密码总是记不住
人民路27号的面馆很好吃
第3单元100个单词都背完了
5号楼门口有只橘猫
我坐的是G1234次列车
2018 2019 2020 2021都没去成
我用C#写了个小工具
""".strip().splitlines()

REJECTED = {
    "truncated": [
        "昨天路过那家旧书店，老板说…… 展开全文c",
        "昨天路过那家旧书店…全文： http://m.example.com/1",
        "【昨天路过旧书店",
    ],
    "boilerplate": [
        "点击查看全部12条回复",
        "该内容因违规已被管理员删除",
        "抱歉，由于作者设置，你暂时没有这条微博的查看权限哦",
        "游客，如果您要查看本帖隐藏内容请回复",
        "该用户觉得商品非常好，给出了5星好评",
    ],
    "advert": [
        "公粽号：青柠书屋，每天更新",
        "后台回复书单即可获取",
        "想要同款链接的姐妹滴滴我",
        "看我主页领福利",
    ],
    "mention": ["第一次自己包饺子阿青的微博视频"],
    "rebus": ["大家一起➕油啊"],
}

# The part between ⟦ and ⟧ must not be left by `mask`.
PRIVATE = r"""
我微信⟦qingqing⟧，有空聊
微信号是 ⟦qing_ning⟧
加个v ⟦qing2077⟧
➕薇❤⟦qn_2077⟧
卫星：⟦qingning88888⟧
🛰⟦qingning207⟧随时找我
V:⟦qing2077⟧有图
⟦qing2077⟧是我的微信
搜⟦wxid_k3j2h1g0f9⟧就行
抖音：⟦qingning⟧每天更新
我的小红书号⟦95270431⟧来玩
小红书号：⟦青柠不酸⟧
快手ID ⟦Qn20770⟧
关注我的ins ⟦qing_ning⟧
资源在这 提取码 ⟦x7k2⟧
网盘密码：⟦8f3d⟧
旧证号是⟦320102680415223⟧
身份证⟦3201 0219 6804 1522 3X⟧
转到⟦5187-1023-4567-8901⟧就行
卡号⟦4392260012345678⟧
转到⟦6217 0012 3456 7890 123⟧就行
我捡到一本护照⟦EJ4812093⟧
捡到⟦G48120937⟧的证件
挡路的是⟦苏A·3K209⟧那辆车
发到⟦qing.ning⟧#mail.example.org吧
发到⟦qing⟧ (at) example (dot) net吧
发到⟦qing⟧[AT]example。cn吧
发到⟦qing⟧ at example dot com吧
发到⟦qing⟧艾特example点com吧
发到⟦qingning⟧@163就行
发到⟦qing⟧#example.com或者ning#example.org
寄到⟦青柠路18弄5号302室⟧
我家在⟦青柠花园7栋2单元1103⟧
就在⟦三号楼二单元五零一⟧
⟦青柠小区12-3-601⟧有人在家吗
台北市⟦青檸路二段27號5樓⟧
我住在⟦青柠街41号⟧
有事打电话⟦683021⟧
我的短号⟦66207⟧
欢迎加群⟦520417⟧
来直播间⟦730215⟧找我
联系方式：⟦7302158⟧
""".strip().splitlines()


def cleaned(texts):
    done = Clean().apply(pa.array(texts))
    return list(zip(done.texts.to_pylist(), done.verdicts.reasons.to_pylist(), strict=True))


def sides(marked):
    """The text before and after the changes that are marked in it."""
    pieces = marked.replace("⟧", "⟦").split("⟦")
    changes = [piece.partition("→")[::2] if at % 2 else (piece, piece) for at, piece in enumerate(pieces)]
    return tuple(map("".join, zip(*changes, strict=True)))


def test_noise_goes():
    cases = dict(map(sides, NOISE)) | SCRIPTS
    assert dict(zip(cases, cleaned(list(cases)), strict=True)) == {
        raw: (text, None) for raw, text in cases.items()
    }


def test_near_misses_stay():
    assert cleaned(NEAR_MISSES) == [(text, None) for text in NEAR_MISSES]
    assert mask(pa.array(NEAR_MISSES)).to_pylist() == NEAR_MISSES


@pytest.mark.parametrize(("reason", "texts"), REJECTED.items())
def test_rejections_name_their_reason(reason, texts):
    assert [row for row in cleaned(texts) if row[1] != reason] == []


def test_personal_data_is_rejected_with_no_detail():
    done = Clean().apply(pa.array([sides(marked)[0] for marked in PRIVATE]))
    assert done.texts.filter(done.verdicts.kept).to_pylist() == []
    assert done.verdicts.details.drop_null().to_pylist() == []


def test_personal_data_is_masked():
    names = [
        "回复⟦阿青_07⟧:明天见",
        "回复 ⟦阿青⟧ ：明天见",
        "包饺子 ⟦阿青⟧的微博视频",
        "推 ⟦deer0412⟧: 明天见",
    ]
    hidden = mask(pa.array([sides(marked)[0] for marked in PRIVATE + names])).to_pylist()
    secrets = [marked.split("⟦")[1].split("⟧")[0] for marked in PRIVATE + names]
    assert [
        text
        for text, secret in zip(hidden, secrets, strict=True)
        if secret[:2] in text or secret[-2:] in text
    ] == []
