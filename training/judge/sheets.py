"""Make the sheets of one round of labelling, and add their answers to the labels.

    python -m training.judge.sheets DATA_FOLDER MODEL_FOLDER ROUND_FOLDER [SENTENCES]

The first run writes ROUND_FOLDER/in/000.txt and so on: the model's candidates for sentences that have no
label yet, and for some of those that calibrate the judge. Label them by RULE.md into
ROUND_FOLDER/out/000.txt, as lines of `number code`. The second run adds the answers to labels.tsv.xz.
"""

import sys
from pathlib import Path

import pandas as pd

from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.vocabulary import Direction
from training.dialogue.corpus import LABELS, is_dev, learnt, read_sentences, read_table, write_table
from training.judge.calibration import FLOOR
from training.scorer.sets import some

CODES = ["y", "d", "n", "f"]  # of RULE.md
SHEET_LINES = 500
DEV_SENTENCES = 6500
VARIED = Decoding(method="beam", diversity=0.5, brevity=1)  # a plain beam's candidates are much alike
ASKED = "asked.parquet"


def candidates(model, sentences, how):
    written = model.write(Direction.BACKWARD, sentences.text.tolist(), how, FLOOR)
    return sentences.assign(context=[[one.text for one in offered] for offered in written]).explode("context")


def drawn(model, sentences, labels, count):
    sentences = sentences[sentences.curated]
    fresh = some(learnt(sentences[~sentences.key.isin(labels.key)]), count)
    dev = some(sentences[is_dev(sentences)], DEV_SENTENCES)
    return pd.concat([candidates(model, fresh, VARIED), candidates(model, dev, Decoding(method="beam"))])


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
    return pd.concat([labels, new.assign(round=labels["round"].max() + 1).sort_values("key")[labels.columns]])


def main(data, model, folder, count=6000):
    labels, folder = read_table(LABELS), Path(folder)
    if (folder / ASKED).exists():
        write_table(with_answers(labels, folder), LABELS)
    else:
        writer = DialogueModel.quick(ModelFolder.open(Path(model)))
        write_sheets(drawn(writer, read_sentences(Path(data)), labels, int(count)), folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
