"""Make real pairs and sentences fit to train on."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError
from caifeng.filters.clean import Clean
from caifeng.filters.toxicity import Toxicity
from caifeng.models.batches import Pairs, Task
from caifeng.models.framing import HINT_CHARS, Framing
from caifeng.models.vocabulary import MAX_CHARS
from caifeng.pipeline.readers import ReadOptions, open_inputs, read_pairs
from caifeng.pipeline.readers.limits import CHUNK_ROWS

MIN_CHARS = 2


def usable(texts: pa.ChunkedArray) -> list[str]:
    """Each text cleaned, or empty if it does not pass the filters."""
    clean, toxicity, kept = Clean(), Toxicity(), []
    for at in range(0, len(texts), CHUNK_ROWS):
        cleaned = clean.apply(texts[at : at + CHUNK_ROWS].combine_chunks().fill_null(""))
        size = pc.utf8_length(cleaned.texts).to_numpy()
        good = (size >= MIN_CHARS) & (size <= MAX_CHARS)
        good &= np.asarray(cleaned.verdicts.kept) & np.asarray(toxicity.judge(cleaned.texts).kept)
        kept += pc.if_else(good, cleaned.texts, "").to_pylist()
    return kept


def framed(table: pa.Table, framing: Framing) -> list[str]:
    """What a forward model reads for each pair of a table with details.

    A pair whose context is the response of the row before goes on from that row's dialogue.
    """
    if framing == Framing():
        return list(table["context"].to_pylist())
    sources, turns = [], [""]
    columns = (table[name].to_pylist() for name in ("earlier", "context", "response", "persona", "emotion"))
    for earlier, context, response, persona, emotion in zip(*columns, strict=True):
        if not context or context != turns[-1] or (earlier and turns[-2:-1] != [earlier]):
            turns = [earlier, context] if earlier else [context]
        sources.append(framing.source(turns, persona, emotion))
        turns = [*filter(None, turns[-framing.turns :]), response]
    return sources


def real_task(table: pa.Table, framing: Framing, *, facts: bool = False) -> Task:
    """The distinct pairs, cleaned, of which both sides pass the filters."""
    for name in ("context", "response", "earlier") if framing.turns > 1 else ("context", "response"):
        table = table.set_column(
            table.column_names.index(name), name, pa.array(usable(table[name]), pa.string())
        )
    pairs = Pairs(table["context"].to_pylist(), table["response"].to_pylist())
    rows = {
        pair: row for row, pair in enumerate(zip(*pairs, strict=True)) if all(pair) and pair[0] != pair[1]
    }
    task = Task(pairs, framed=() if framing == Framing() else framed(table, framing))
    if facts:
        chosen = list(map(gold_fact, table["knowledge"].to_pylist(), pairs.responses))
        task = replace(task, facts=usable(pa.chunked_array([chosen], pa.string())))
    return task.take(list(rows.values()))


def gold_fact(knowledge: str, response: str) -> str:
    """The sentence of the facts that has most in common with the response. A triple's keeps its subject."""
    bigrams = {response[at : at + 2] for at in range(len(response) - 1)}
    offered = [""]
    for line in knowledge.splitlines():
        *heads, value = line.split("\t")
        # KdConv tells namesakes apart in brackets, and files running text under Information.
        lead = "".join(f"{head.split('（')[0]} " for head in heads if head != "Information")
        offered += [(lead + piece)[:HINT_CHARS] for piece in re.findall("[^。！？]+[。！？]?", value)]
    return max(offered, key=lambda fact: (sum(map(fact.__contains__, bigrams)), bool(fact)))


def _train_shards(project: Path, name: str) -> list[Path]:
    return sorted((project / "export" / name).glob("train-*.parquet"))


def exported_task(project: Path) -> Task:
    """The pairs of the project's export, less its held-out splits."""
    if not (shards := _train_shards(project, "pairs")):
        raise CaifengError(f"{project} has exported no pairs. Run: caifeng run -p {project}")
    return replace(real_task(read_pairs(shards), Framing()), real=False)


def read_sentences(files: Sequence[Path], project: Path | None, encoding: str | None) -> list[str]:
    """The distinct, usable sentences of the files and of the project's export, less its held-out splits."""
    shards = _train_shards(project, "sentences") if project else []
    if project and not shards:
        raise CaifengError(
            f"{project} has exported no sentences. Run: caifeng export -p {project} --skip backtranslate"
        )
    if not (files or shards):
        return []
    readings = open_inputs([*files, *shards], ReadOptions(encoding=encoding))
    texts = [part for reading in readings for chunk in reading.chunks for part in chunk.rows["text"].chunks]
    if kept := list(filter(None, dict.fromkeys(usable(pa.chunked_array(texts, pa.string()))))):
        return kept
    raise CaifengError(f"no sentence of {[*files, *shards][0]} passes the filters. Name other sentences.")
