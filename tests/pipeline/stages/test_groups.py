import pytest

from caifeng.pipeline import Settings
from caifeng.pipeline.schema import ROW, make_table
from caifeng.pipeline.stages.clean import CLEAN
from caifeng.pipeline.stages.stage import Input, Setup
from caifeng.pipeline.threads import grouped


@pytest.mark.parametrize(
    ("sizes", "workers", "expected"),
    [
        ([1] * 12, 1, [4, 4, 4]),
        ([1] * 12, 2, [4, 4, 2, 1, 1]),
        ([1] * 3, 8, [1, 1, 1]),
        ([9, 1, 1, 9], 1, [1, 2, 1]),
        ([], 2, []),
    ],
)
def test_groups_are_bounded_and_shrink_towards_the_end(sizes, workers, expected):
    groups = grouped(dict(enumerate(sizes)), 4, workers)
    assert list(map(len, groups)) == expected
    assert [item for group in groups for item in group] == list(range(len(sizes)))


def test_parts_cleaned_together_come_out_as_they_do_alone():
    long = "路要一步一步地走，饭要一口一口地吃。但是人们总是等不及。今天的晚霞真的特别好看，大家都停下来看。"
    kinds_and_texts = [
        ("comment", ["转发微博", long, "這本書真的很好看[doge]"]),
        ("comment", []),
        ("highlight", [long, "短句一个。", long]),
        ("comment", ["[doge]", "转发微博", "明天还要早起去上班"]),
    ]
    parts = [
        make_table(ROW, len(texts), id=[f"{at}-{row}" for row in range(len(texts))], text=texts, kind=kind)
        for at, (kind, texts) in enumerate(kinds_and_texts)
    ]
    inputs, setup = [Input.of(part) for part in parts], Setup(Settings())
    together = list(CLEAN.judge(inputs, setup))
    assert together == [judged for one in inputs for judged in CLEAN.judge([one], setup)]
    assert [judged.tally.pieces for judged in together] == [0, 0, 4, 0]
