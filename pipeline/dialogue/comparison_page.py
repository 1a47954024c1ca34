"""A comparison's results as Markdown tables, and as a plot."""

import io
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from caifeng.atomic import replacing
from caifeng.models.metrics.evaluator import LABELS
from caifeng.pipeline.dialogue.corpus_trial import CONTROL, DIST_2_RATIO

FILES = "results.md", "results.json", "plot.png"
SCORES = "scores"  # the folder of each system's own results, which is written before those files
SAMPLES, BRIEF_FIGURES = 5, 5
SHAPES = "os^vDPX"
DIGITS = {"bleu_2": 2, "ent_4": 2, DIST_2_RATIO: 2, "length": 1}

Results = Mapping[str, dict[str, Any]]  # by set of pairs
Table = tuple[list[str], list[list[str]]]


def _cell(figures: dict[str, dict[str, float]], key: str, spread: bool) -> str:
    if key not in figures:
        return "-"
    figure, digits = figures[key], DIGITS.get(key, 3)
    value, half = f"{figure['value']:.{digits}f}", (figure["high"] - figure["low"]) / 2
    return f"{value} ±{half:.{digits}f}" if spread else value


def figures_table(results: Results, *, brief: bool = False) -> Table:
    """A row for each system on each set. A `brief` table has fewer figures and no intervals."""
    keys = list(LABELS)[:BRIEF_FIGURES] if brief else list(LABELS)
    rows = [
        [name, system, str(own.get("minutes", "-")), *(_cell(own["figures"], key, not brief) for key in keys)]
        for name, result in results.items()
        for system, own in result["systems"].items()
    ]
    return ["pairs", "system", "minutes", *(LABELS[key] for key in keys)], rows


def differences_table(results: Results) -> Table:
    """For a trial of a corpus: each system beside the control, with paired intervals."""
    keys = "bleu_2", "adver", "parroting"
    rows = [
        [name, system, *(_cell(own["difference"], key, True) for key in (DIST_2_RATIO, *keys))]
        for name, result in results.items()
        for system, own in result["systems"].items()
        if "difference" in own
    ]
    return ["pairs", f"against {CONTROL}", "Dist-2, times", *(f"{LABELS[key]}, plus" for key in keys)], rows


def recall_table(results: Results) -> Table:
    tests = list(dict.fromkeys(test for result in results.values() for test in result["tfidf"]))
    rows: list[list[str]] = []
    for name, result in results.items():
        found = {"TF-IDF": result["tfidf"]} | {
            system: own["recalls"] for system, own in result["systems"].items()
        }
        rows += (
            [name, system, *(_cell(own, test, True) for test in tests)]
            for system, own in found.items()
            if own
        )
    return ["pairs", "retriever", *tests], rows


def write(output: Path, results: Results, budget: str) -> None:
    """Write the three `FILES`."""
    whole = json.dumps({"budget": budget, "sets": results}, ensure_ascii=False, indent=1)
    contents = markdown(results, budget).encode(), whole.encode(), plot(results)
    for name, content in zip(FILES, contents, strict=True):
        with replacing(output / name) as file:
            file.write(content)


def markdown(results: Results, budget: str) -> str:
    blocks = [
        "# Dialogue systems compared",
        f"Each system had {_text(budget)}. ± is half of a 95% bootstrap interval.",
        _table(*figures_table(results)),
        "![Diversity against relevance](plot.png)",
    ]
    if (against := differences_table(results))[1]:
        blocks += ["## What the corpus adds", _table(*against)]
    if (recalls := recall_table(results))[1]:
        blocks += ["## Retrievers", _table(*recalls)]
    for name, result in results.items():
        contexts = result["contexts"]
        blocks += [f"## Replies: {_text(name)}", f"{len(contexts):,} pairs. `{result['signature']}`"]
        for row in range(0, len(contexts), math.ceil(len(contexts) / SAMPLES)):
            replies = ([system, own["replies"][row]] for system, own in result["systems"].items())
            blocks.append(_table(["context", contexts[row]], replies))
    return "\n\n".join(blocks) + "\n"


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [map(_text, headers), ["---"] * len(headers), *(map(_text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _text(text: str) -> str:
    """The text, with Markdown's special characters escaped."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return re.sub(r"[\\`*_\[\]<>|&~$:]", r"\\\g<0>", printable)


def plot(results: Results) -> bytes:
    """A PNG with a panel for each set. Bars are 95% intervals."""
    from matplotlib.figure import Figure

    page = Figure(figsize=(2 + 6 * len(results), 6), layout="constrained")
    for at, (name, result) in enumerate(results.items(), 1):
        axes = page.add_subplot(1, len(results), at)
        keys = "dist_2", "adver" if result["discriminator"] else "bleu_2"
        for place, (system, own) in enumerate(result["systems"].items()):
            if system == "references" and keys[1] == "bleu_2":
                continue
            x, y = (own["figures"][key] for key in keys)
            axes.hlines(y["value"], x["low"], x["high"], "0.8")
            axes.vlines(x["value"], y["low"], y["high"], "0.8")
            # Ten colours and seven shapes tell all systems apart; names beside the points would overlap.
            style = "k*" if system == "references" else f"C{place % 10}{SHAPES[place % len(SHAPES)]}"
            axes.plot(x["value"], y["value"], style, markersize=9, label=system if at == 1 else None)
        # Matplotlib's own font has no Chinese.
        axes.set_title(name if name.isascii() else f"set {at}", parse_math=False)
        axes.set(xlabel=f"diversity: {LABELS[keys[0]]}", ylabel=f"relevance: {LABELS[keys[1]]}")
    page.legend(loc="outside right center", frameon=False)
    page.savefig(image := io.BytesIO(), format="png", dpi=110)
    return image.getvalue()
