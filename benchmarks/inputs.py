"""Write one input of the benchmarks, chosen by its file name.

    python benchmarks/inputs.py DATA ROWS FOLDER/NAME

DATA holds corpus/comments.parquet, corpus/highlights.parquet, dialogue/ and toxicity/.
"""

import csv
import gzip
import json
import random
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from caifeng.filters.codepoints import CodePoints

SPAM = "点击主页链接领取今天的限时福利"
CLAUSE = 5  # hanzi. Shorter runs stay as they are: most are emoji codes, names and a site's notices


def spread(file, rows):
    """This many rows of a file, from all over it."""
    table = pq.read_table(file)
    return table.take(np.arange(min(rows, len(table))) * max(len(table) // rows, 1))


def corpus(data, name, rows):
    return spread(data / "corpus" / f"{name}.parquet", rows)["text"].combine_chunks().fill_null("")


def recombined(texts, seed):
    """Each clause ends like another of its length. Lengths, noise and repeated rows stay as they were."""
    codes, offsets = CodePoints.of(texts)
    hanzi = (codes >= 0x4E00) & (codes < 0xA000)
    cuts = np.union1d(np.flatnonzero(np.diff(hanzi)) + 1, offsets)
    chosen = np.flatnonzero(hanzi[cuts[:-1]] & (np.diff(cuts) >= CLAUSE))
    starts, sizes = cuts[chosen], np.diff(cuts)[chosen]
    clauses = CodePoints(codes, cuts).to_arrow().take(chosen).dictionary_encode().indices.to_numpy()
    firsts = np.unique(clauses, return_index=True)[1]
    order = np.argsort(sizes[firsts], kind="stable")
    partners = np.empty_like(firsts)
    partners[order] = firsts[np.lexsort((np.random.default_rng(seed).random(len(firsts)), sizes[firsts]))]
    halves = sizes // 2
    inside = np.arange(halves.sum()) + np.repeat(sizes - halves.cumsum(), halves)
    codes[starts.repeat(halves) + inside] = codes[starts[partners[clauses]].repeat(halves) + inside]
    return CodePoints(codes, offsets).to_arrow()


def comments(data, rows):
    """The real comments and then, past their number, recombined copies."""
    real = corpus(data, "comments", rows)
    copies = (recombined(real, seed) for seed in range(1, -(-rows // len(real))))
    return pa.chunked_array([real, *copies])[:rows]


def traditional(data, rows):
    import opencc

    converter = opencc.OpenCC("s2tw")
    return [converter.convert(text) for text in comments(data, rows).to_pylist()]


def answers(data, rows):
    """Long texts, of which a tenth repeat an earlier one but for a paragraph."""
    chance, paragraphs, texts = random.Random(0), corpus(data, "highlights", 200_000).to_pylist(), []
    for row in range(rows):
        texts.append(chance.choice(texts)[1:] if row % 10 == 9 else chance.choices(paragraphs, k=10))
    return ["\n".join(text) for text in texts]


def variants(rows, alphabet, size):
    chance = random.Random(0)
    return [SPAM + "".join(chance.choices(alphabet, k=size)) for _ in range(rows)]


TEXTS = {
    "comments": comments,
    "new": lambda data, rows: recombined(corpus(data, "comments", min(rows, 10_000)), seed=0),
    "highlights": lambda data, rows: corpus(data, "highlights", rows),
    "traditional": traditional,
    "answers": answers,
    "spam": lambda data, rows: variants(rows, [chr(code) for code in range(0x4E00, 0x5A00)], 8),
    # So few bigrams leave none that is rare, which is the worst case of a prefix filter.
    "dense-spam": lambda data, rows: variants(rows, "abcdefghijklmnopqrst", 10),
}
TABLES = {"pairs": "dialogue/forum-train.parquet", "labels": "toxicity/cold-train.parquet"}


def write_parquet(texts, path):
    pq.write_table(pa.table({"text": texts}), path, row_group_size=131_072)


def write_topics(texts, path):
    topics = pa.array(["电影", "音乐", "生活"]).take(np.arange(len(texts)) % 3)
    pq.write_table(pa.table({"text": texts, "topic": topics}), path, row_group_size=131_072)


def write_batches(texts, path):
    path.mkdir()
    for at in range(0, len(texts), 100):
        write_parquet(texts[at : at + 100], path / f"{at:07}.parquet")


def records(texts):
    return [("content", "like_count"), *((text, at % 100) for at, text in enumerate(texts.to_pylist()))]


def write_csv(texts, path, encoding="utf-8", opener=open):
    with opener(path, "wt", encoding=encoding, newline="") as file:
        csv.writer(file).writerows(records(texts))


def write_workbook(texts, path):
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for text, likes in records(texts):
        sheet.append([ILLEGAL_CHARACTERS_RE.sub("", text).lstrip("="), likes])
    book.save(path)


def objects(texts):
    names, *rows = records(texts)
    return [json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False) for row in rows]


def lines(form, texts):
    return "".join(form.format(" ".join(text.split())) for text in texts.to_pylist())


def as_text(content):
    return lambda texts, path: path.write_text(content(texts), "utf-8")


CLIPPING = "书名 (作者)\n- 您在位置 #1-2的标注 | 添加于 2020年1月1日\n\n{}\n==========\n"
WRITERS = {
    "parquet": write_parquet,
    "topics.parquet": write_topics,
    "batches": write_batches,
    "csv": write_csv,
    "gbk.csv": lambda texts, path: write_csv(texts, path, encoding="gb18030"),
    "csv.gz": lambda texts, path: write_csv(texts, path, opener=gzip.open),
    "xlsx": write_workbook,
    "jsonl": as_text(lambda texts: "\n".join(objects(texts))),
    "json": as_text(lambda texts: "[" + ",\n".join(objects(texts)) + "]"),
    "txt": as_text(lambda texts: lines("{}\n", texts)),
    "kindle.txt": as_text(lambda texts: lines(CLIPPING, texts)),
    "weread.txt": as_text(lambda texts: f"《书名》\n\n{len(texts)}个笔记\n\n" + lines("◆ {}\n\n", texts)),
}


def main(data, rows, path):
    name, _, form = path.name.partition(".")
    path.parent.mkdir(parents=True, exist_ok=True)
    if name in TABLES:
        pq.write_table(spread(data / TABLES[name], rows), path)
    else:
        WRITERS[form](TEXTS[name](data, rows), path)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
