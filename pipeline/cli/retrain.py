"""The commands that retrain the toxicity and quality classifiers on a user's labels."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import numpy as np
import pyarrow as pa
import typer

from caifeng import CaifengError
from caifeng.filters.quality import Quality
from caifeng.filters.scorer.trial import Trial, try_retraining, write_retrained
from caifeng.filters.toxicity import Toxicity
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.options import JsonOption
from caifeng.pipeline.readers.labels import read_labels

Output = Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")]
TextColumn = Annotated[str, typer.Option(help="The column of texts: its name, or its number from 0.")]
LabelColumn = Annotated[str, typer.Option(help="The column of labels, likewise.")]
Model = Annotated[Path | None, typer.Option(help="Go on from this model, not the bundled one.")]


def train_toxicity(
    files: Annotated[list[Path], typer.Argument(help="Tables of texts, labelled 1 for toxic and 0 for not.")],
    output: Output,
    text_column: TextColumn = "text",
    label_column: LabelColumn = "label",
    model: Model = None,
    as_json: JsonOption = False,
) -> None:
    """Teach the toxicity classifier your own labels, and report how it does on a fifth of them held out."""
    texts, labels = _read(files, output, text_column, label_column, ("toxic", "harmless"))
    start = Toxicity(model=model)
    trial = try_retraining(start, texts, labels)
    write_retrained(start, texts, labels, output)

    if listed := Counter(start.score(texts.filter(~labels))["word"].drop_null().to_pylist()):
        words = ", ".join(word for word, _ in listed.most_common(10))
        terminal.note(f"{listed.total():,} harmless rows hold a listed insult. To keep them, allow: {words}")
    before, after = (
        {"toxic_caught": (~kept[trial.labels]).mean(), "harmless_dropped": (~kept[~trial.labels]).mean()}
        for kept in (trial.kept_before, trial.kept_after)
    )
    _report("toxicity", output, len(labels), trial, before, after, as_json)


def train_quality(
    files: Annotated[
        list[Path], typer.Argument(help="Tables of texts, labelled 1 for usable and 0 for not.")
    ],
    output: Output,
    text_column: TextColumn = "text",
    label_column: LabelColumn = "label",
    model: Model = None,
    as_json: JsonOption = False,
) -> None:
    """Teach the quality classifier your own labels, and report how it does on a fifth of them held out."""
    texts, labels = _read(files, output, text_column, label_column, ("usable", "unusable"))
    start = Quality(model=model)
    trial = try_retraining(start, texts, labels)
    write_retrained(start, texts, labels, output)

    before, after = (
        {"usable_kept": kept[trial.labels].mean(), "unusable_kept": kept[~trial.labels].mean()}
        for kept in (trial.kept_before, trial.kept_after)
    )
    _report("quality", output, len(labels), trial, before, after, as_json)


def _read(
    files: list[Path], output: Path, text_column: str, label_column: str, names: tuple[str, str]
) -> tuple[pa.Array, np.ndarray]:
    if output.is_dir() or (
        output.exists() and any(file.exists() and output.samefile(file) for file in files)
    ):
        raise CaifengError(f"{output} is a folder or one of the labelled files. Name a new file with -o.")
    labelled = read_labels(files, text_column, label_column, names)
    for file, count in labelled.left_out.items():
        terminal.note(f"{file}: left out {count:,} rows with no text or no label")
    return labelled.texts, labelled.labels


def _report(
    stage: str,
    output: Path,
    rows: int,
    trial: Trial,
    before: dict[str, float],
    after: dict[str, float],
    as_json: bool,
) -> None:
    held_out = len(trial.labels)
    if as_json:
        terminal.print_json(
            {"model": output, "rows": rows, "held_out": held_out, "before": before, "after": after}
        )
        return
    table = [(name.replace("_", " "), f"{before[name]:.0%}", f"{after[name]:.0%}") for name in before]
    terminal.print_table((f"{held_out:,} rows held out", "before", "after"), table)
    terminal.say(f"Wrote {output}, trained on all {rows:,} rows. Name it as `model` under [{stage}].")
