"""The command that retrains the toxicity classifier on a user's labels."""

import tempfile
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from caifeng import CaifengError
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.options import JsonOption

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

    from caifeng.filters.toxicity import Toxicity

LABELS = dict.fromkeys(("1", "1.0", "true", "yes", "toxic", "是"), True)
LABELS |= dict.fromkeys(("0", "0.0", "false", "no", "harmless", "否"), False)
FEWEST_ROWS = 10  # of each label
HELD_OUT = 5  # one row in this many


def train_toxicity(
    files: Annotated[list[Path], typer.Argument(help="Tables of texts, labelled 1 for toxic and 0 for not.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    text_column: Annotated[
        str, typer.Option(help="The column of texts: its name, or its number from 0.")
    ] = "text",
    label_column: Annotated[str, typer.Option(help="The column of labels, likewise.")] = "label",
    model: Annotated[Path | None, typer.Option(help="Go on from this model, not the bundled one.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Teach the toxicity classifier your own labels, and report how it does on a fifth of them held out."""
    import numpy as np

    from caifeng.filters.toxicity import Toxicity

    if output.is_dir() or (
        output.exists() and any(file.exists() and output.samefile(file) for file in files)
    ):
        raise CaifengError(f"{output} is a folder or one of the labelled files. Name a new file with -o.")
    if text_column == label_column:
        raise CaifengError(f"{text_column} cannot be both the text and the label. Name two columns.")
    texts, labels = _read(files, text_column, label_column)
    start = Toxicity(model=model)

    held = np.zeros(len(labels), np.bool_)
    for label in (True, False):
        held[np.random.default_rng(0).permutation(np.flatnonzero(labels == label))[::HELD_OUT]] = True
    with tempfile.TemporaryDirectory() as folder:
        trial = _write(Path(folder, "trial"), start, texts.filter(~held), labels[~held])
        before, after = (_measure(judge, texts.filter(held), labels[held]) for judge in (start, trial))
    trained = _write(output, start, texts, labels)

    if listed := Counter(trained.score(texts.filter(~labels))["word"].drop_null().to_pylist()):
        words = ", ".join(word for word, _ in listed.most_common(10))
        terminal.note(f"{listed.total():,} harmless rows hold a listed insult. To keep them, allow: {words}")
    if as_json:
        counts = {"rows": len(labels), "held_out": int(held.sum())}
        terminal.print_json({"model": output, **counts, "before": before, "after": after})
        return
    table = [(name.replace("_", " "), f"{before[name]:.0%}", f"{after[name]:.0%}") for name in before]
    terminal.print_table((f"{held.sum():,} rows held out", "before", "after"), table)
    terminal.say(f"Wrote {output}, trained on all {len(labels):,} rows. Name it as `model` under [toxicity].")


def _read(files: list[Path], text_column: str, label_column: str) -> tuple["pa.Array", "np.ndarray"]:
    """The distinct labelled texts. Where one comes twice, its later label holds."""
    import numpy as np
    import pyarrow as pa

    from caifeng.pipeline.readers import read_columns

    labelled: dict[str, bool] = {}
    for file in files:
        table = read_columns(file, [text_column, label_column], skip_broken=True)
        cells = [[(cell or "").strip() for cell in column.to_pylist()] for column in table.columns]
        rows = [(text, label) for text, label in zip(*cells, strict=True) if text and label]
        if len(rows) < len(table):
            terminal.note(f"{file}: left out {len(table) - len(rows):,} rows with no text or no label")
        for text, label in rows:
            if label.lower() not in LABELS:
                raise CaifengError(
                    f"{file} has the label {label[:20]!r}. Use 1 for toxic and 0 for harmless."
                )
            labelled[text] = LABELS[label.lower()]
    labels = np.array(list(labelled.values()), np.bool_)
    if min(toxic := labels.sum(), harmless := (~labels).sum()) < FEWEST_ROWS:
        raise CaifengError(
            f"{', '.join(map(str, files))}: {toxic} toxic and {harmless} harmless texts are too few. "
            f"Label at least {FEWEST_ROWS} of each; for a few words, use the block and allow lists."
        )
    return pa.array(labelled, pa.string()), labels


def _write(path: Path, start: "Toxicity", texts: "pa.Array", labels: "np.ndarray") -> "Toxicity":
    from safetensors.numpy import save

    from caifeng.atomic import replacing
    from caifeng.filters.toxicity import Toxicity
    from caifeng.filters.toxicity.retrain import retrain

    with replacing(path) as file:
        file.write(save(retrain(start, texts, labels)))
    return Toxicity(model=path)


def _measure(toxicity: "Toxicity", texts: "pa.Array", labels: "np.ndarray") -> dict[str, float]:
    dropped = ~toxicity.judge(texts).kept.to_numpy(zero_copy_only=False)
    return {"toxic_caught": float(dropped[labels].mean()), "harmless_dropped": float(dropped[~labels].mean())}
