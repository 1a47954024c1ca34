"""Make the sheets of one round of labelling, and add their answers to the labels.

    python -m training.judge.sheets DATA_FOLDER ROUND_FOLDER [SENTENCES]

The first run writes ROUND_FOLDER/in/000.txt and so on: the contexts that the bundled judge likes best, for
sentences that have no label yet. Label them by RULE.md into ROUND_FOLDER/out/000.txt, as lines of
`number code`. The second run adds the answers to labels.tsv.xz.
"""

import sys
from pathlib import Path

import pandas as pd

from caifeng.pipeline import Settings, generators, judges
from caifeng.pipeline.storage.contexts import flat_candidates
from training.dialogue.corpus import CONTEXTS, KINDS
from training.judge.labels import (
    CODES,
    COLUMNS,
    LABELS,
    curated,
    is_dev,
    read_sentences,
    read_table,
    write_table,
)
from training.scorer.sets import some

SHEET_LINES = 500
BEST, LEAST_SCORE = 2, 0.3  # of a sentence's candidates, these are labelled
ASKED = "asked.parquet"


def drawn(sentences, labels, count):
    """Curated sentences without labels, equally many of each kind where there are enough."""
    rows = sentences[~sentences.test & ~sentences.key.isin(labels.key)]
    rows = rows[~(is_dev(rows) & rows.key.isin(read_table(CONTEXTS).key))]  # the writer has learnt these
    return pd.concat(some(alike, count // len(KINDS)) for _, alike in curated(rows).groupby("kind"))


def best_candidates(sentences, least_score=LEAST_SCORE):
    settings = Settings()
    written = generators.writer(settings.backtranslate)(sentences.text.tolist())
    rows = flat_candidates(judges.Scorer(settings)(written)).to_pandas()
    rows = rows[rows.score >= least_score].sort_values("score", ascending=False).groupby("text").head(BEST)
    return rows.merge(sentences)


def write_sheets(pairs, folder):
    pairs = pairs.sample(frac=1, random_state=0).reset_index(drop=True)
    pairs = pairs.assign(sheet=pairs.index // SHEET_LINES, line=pairs.index % SHEET_LINES + 1)
    (folder / "in").mkdir(parents=True)
    for sheet, rows in pairs.groupby("sheet"):
        lines = (f"{row.line} {row.context} → {row.text}\n" for row in rows.itertuples())
        (folder / "in" / f"{sheet:03}.txt").write_text("".join(lines), "utf-8")
    pairs.to_parquet(folder / ASKED)


def with_answers(labels, folder):
    """The labels, with the answered lines of this folder as their next round."""
    answers = pd.concat(
        pd.read_csv(path, sep=" ", names=["line", "code"]).assign(sheet=int(path.stem))
        for path in sorted((folder / "out").glob("*.txt"))
    )
    new = pd.read_parquet(folder / ASKED).merge(answers[answers.code.isin(CODES)])
    new = new.assign(round=labels["round"].max() + 1, sheet=new.sheet + labels.sheet.max() + 1)
    return pd.concat([labels, new[COLUMNS]]).drop_duplicates(["key", "context"])


def main(data, folder, count=12_000):
    labels, folder = read_table(LABELS), Path(folder)
    if (folder / ASKED).exists():
        write_table(with_answers(labels, folder), LABELS)
    else:
        write_sheets(best_candidates(drawn(read_sentences(Path(data)), labels, int(count))), folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
