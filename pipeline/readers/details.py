"""What a table may say about a pair besides its two turns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from caifeng.pipeline.readers import columns
from caifeng.pipeline.readers.sheet import Block, Sheet

# `earlier` is the turn before the context. The last three are the response's; knowledge is a fact to a line.
DETAILS = {
    "earlier": "earlier",
    "thread": "thread threadid",
    "persona": "persona 人设",
    "emotion": "emotion 情绪",
    "knowledge": "knowledge 知识",
}
# CPED's labels, as words that a Chinese model knows and reads in a few characters.
TRAITS = {
    "gender": {"female": "女", "male": "男"},
    "age": {
        "children": "儿童",
        "teenager": "少年",
        "young": "青年",
        "middle-aged": "中年",
        "elderly": "老年",
    },
    "neuroticism": {"high": "敏感", "low": "沉稳"},
    "extraversion": {"high": "外向", "low": "内向"},
    "openness": {"high": "开放", "low": "保守"},
    "agreeableness": {"high": "随和", "low": "强硬"},
    "conscientiousness": {"high": "认真", "low": "散漫"},
}
EMOTIONS = {
    **{"happy": "开心", "grateful": "感激", "relaxed": "轻松", "positive-other": "积极", "neutral": "平静"},
    **{"anger": "生气", "sadness": "伤心", "fear": "害怕", "depress": "沮丧", "disgust": "厌恶"},
    **{"astonished": "惊讶", "worried": "担心", "negative-other": "消极"},
}


def find_details(sheet: Sheet) -> dict[str, int]:
    names = DETAILS | {trait: trait for trait in TRAITS}
    found = {role: columns.first(sheet, [frozenset(known.split())]) for role, known in names.items()}
    return {role: at for role, at in found.items() if at is not None}


def with_lists_as_lines(sheet: Sheet) -> Sheet:
    """A list becomes a line for each item, with tabs between its parts if it is a triple of KdConv's."""

    def lines(items: list[object] | None) -> str:
        return "\n".join(
            "\t".join(" ".join(str(part).split()) for part in (item if isinstance(item, list) else [item]))
            for item in items or ()
        )

    def blocks(wanted: Sequence[int], kept: Sequence[int]) -> Iterator[Block]:
        for block in sheet.read(wanted, kept):
            cells = [
                pa.array(map(lines, column.to_pylist()), pa.string()) if _is_list(column.type) else column
                for column in block.columns
            ]
            yield block._replace(columns=cells)

    return replace(sheet, blocks=blocks)


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def details_of(table: pa.Table) -> dict[str, list[str]]:
    """Every detail of each row, empty where the table does not give it."""

    def cells(*names: str) -> list[str]:
        name = next((name for name in names if name in table.column_names), None)
        return table[name].fill_null("").to_pylist() if name else [""] * len(table)

    details = {name: cells(name) for name in DETAILS} | {"thread": cells("thread", "dialogue")}
    details["emotion"] = [EMOTIONS.get(emotion, emotion) for emotion in details["emotion"]]
    traits = [
        [words.get(cell, "") for cell in cells(name)]
        for name, words in TRAITS.items()
        if name in table.column_names
    ]
    if traits and "persona" not in table.column_names:
        details["persona"] = list(map("".join, zip(*traits, strict=True)))
    return details
