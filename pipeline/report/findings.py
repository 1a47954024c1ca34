"""Everything that the page says, gathered in memory that does not grow with the project."""

import json
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from caifeng.filters.clean import mask
from caifeng.models.diversity import Diversity
from caifeng.pipeline.engine.plan import Plan
from caifeng.pipeline.export.manifest import read_manifest
from caifeng.pipeline.report import histograms
from caifeng.pipeline.report.histograms import Histogram
from caifeng.pipeline.report.phrases import Phrase, shared_phrases
from caifeng.pipeline.report.reading import counts, kept_paths, read_rows, rejected_paths, sample
from caifeng.pipeline.report.rejections import HEAD, Group, Reason, duplicate_groups, reasons
from caifeng.pipeline.stages.dedup import DEDUP
from caifeng.pipeline.stages.funnel import IMPORT, Funnel
from caifeng.pipeline.storage.layout import EXPORT, RAW, RUNS

SAMPLED_SENTENCES = 50_000
SAMPLED_CHARS = 500  # of each, which matters only when `length` lets long rows through
DIVERSITY_ROWS = 10_000
SHOWN_PAIRS = 12


class LoggedRun(NamedTuple):
    at: str
    raw: int
    sentences: int
    pairs: int


class SourceCounts(NamedTuple):
    name: str
    kept: list[int]  # by each stage of the funnel


class Variety(NamedTuple):
    of: str
    rows: int
    diversity: Diversity


class Scores(NamedTuple):
    stage: str
    threshold: float
    bins: Histogram


class SamplePair(NamedTuple):
    context: str
    response: str
    score: float | None


class Findings(NamedTuple):
    project: str
    sentences: int
    pairs: int
    exported: bool  # whether the export holds these rows
    unfinished: list[str]
    sources: list[SourceCounts]
    reasons: list[Reason]
    sampled: int
    lengths: Histogram | None
    scores: list[Scores]
    pair_scores: Histogram | None
    groups: list[Group]
    groups_exact: bool
    phrases: list[Phrase]
    varieties: list[Variety]
    sample_pairs: list[SamplePair]
    runs: list[LoggedRun]


def survey(plan: Plan, funnel: Funnel) -> Findings:
    """What the stages alone tell, which can be found while the export is being written."""
    last = plan.last_curation
    total = funnel[IMPORT if last == RAW else last].kept
    cleaned = any(stage.rewrites for stage in plan.stages.values())
    sentences = _sample(kept_paths(plan, last), "text", total, SAMPLED_SENTENCES, cleaned)
    groups, exact = duplicate_groups(rejected_paths(plan, DEDUP.name))
    return Findings(
        project=plan.store.root.resolve().name,
        sentences=total,
        pairs=0,
        exported=False,
        unfinished=[stage for stage in plan.stages if plan.pending(stage)],
        sources=_sources(plan, funnel),
        reasons=[one for s, tally in funnel.items() for one in reasons(s, tally, rejected_paths(plan, s))],
        sampled=len(sentences),
        lengths=histograms.lengths(plan, sentences, total),
        scores=_scores(plan),
        pair_scores=None,
        groups=groups,
        groups_exact=exact,
        phrases=shared_phrases(sentences),
        varieties=_varieties("sentences", sentences),
        sample_pairs=[],
        runs=[],
    )


def gather(plan: Plan, surveyed: Findings, signature: str, runs: list[LoggedRun]) -> Findings:
    """The survey, with what depends on the export."""
    root = plan.store.root
    exported = (read_manifest(root) or {}).get("signature") == signature
    if exported:  # it may hold fewer pairs than the stages kept, or earlier ones where they are unfinished
        paired = sorted(root.glob(f"{EXPORT}/pairs/*.parquet"))
    else:
        paired = kept_paths(plan, plan.last_pairing) if plan.last_pairing else []
    unpaired = [path for name, s in plan.stages.items() if s.pairs for path in rejected_paths(plan, name)]
    sizes = [pq.read_metadata(path).num_rows for path in paired]
    contexts = _sample(paired, "context", sum(sizes), DIVERSITY_ROWS * 11 // 10, True)
    return surveyed._replace(
        pairs=sum(sizes),
        exported=exported,
        pair_scores=histograms.scores(paired, unpaired, "score"),
        varieties=surveyed.varieties + _varieties("contexts", contexts),
        sample_pairs=_pairs(paired, sizes),
        runs=runs,
    )


def read_runs(root: Path) -> list[LoggedRun]:
    """The lines of runs.jsonl. It is only a log, so a damaged line is passed over."""
    path, runs = root / RUNS, []
    for line in path.read_bytes().splitlines() if path.is_file() else []:
        try:
            entry = json.loads(line)
            runs.append(LoggedRun(str(entry["at"]), *(int(entry[key]) for key in LoggedRun._fields[1:])))
        except (ValueError, KeyError, TypeError):
            continue
    return runs


def _scores(plan: Plan) -> list[Scores]:
    found = []
    for name, stage in plan.stages.items():
        paths = kept_paths(plan, name), rejected_paths(plan, name)
        if stage.scorer and (bins := histograms.scores(*paths, stage.adds[0])):
            found.append(Scores(name, stage.scorer(plan.settings).threshold, bins))
    return found


def _sample(paths: list[Path], name: str, total: int, wanted: int, cleaned: bool) -> pa.Array:
    """Uncleaned text is masked here, since a phrase cut from a number would no longer look like one."""
    random = np.random.default_rng(0)
    parts = (sample(path, name, wanted / max(total, 1), random) for path in paths)
    cut = (pc.utf8_slice_codeunits(part if cleaned else mask(part), 0, SAMPLED_CHARS) for part in parts)
    return pa.concat_arrays([pa.array([], pa.string()), *cut])


def _varieties(of: str, texts: pa.Array) -> list[Variety]:
    chosen = texts.take(np.random.default_rng(0).permutation(len(texts))[:DIVERSITY_ROWS]).to_pylist()
    return [Variety(of, len(chosen), Diversity.of(chosen))] if chosen else []


def _pairs(paths: list[Path], sizes: list[int]) -> list[SamplePair]:
    random = np.random.default_rng(0)
    pairs: list[SamplePair] = []
    filled = random.permutation(np.flatnonzero(sizes))[:SHOWN_PAIRS]
    for turn, at in enumerate(filled):
        wanted = -(-(SHOWN_PAIRS - len(pairs)) // (len(filled) - turn))
        places = random.permutation(min(sizes[at], HEAD))[:wanted].tolist()
        pairs += [SamplePair(**row) for row in read_rows(paths[at], SamplePair._fields, places)]
    return sorted(pairs, key=lambda pair: -(pair.score or 0))


def _sources(plan: Plan, funnel: Funnel) -> list[SourceCounts]:
    """Largest first. Only a part of mixed sources has to be read again at each stage."""
    in_part = {
        part: counts([part.path], "source") if len(part.batch.sources) > 1 else {part.batch.source: part.rows}
        for part in plan.parts
    }
    if len(names := set().union(*in_part.values())) == 1:
        return [SourceCounts(names.pop() or "", [tally.kept for tally in funnel.values()])]
    kept: dict[str, Counter[str]] = {stage: Counter() for stage in funnel}
    for part, own in in_part.items():
        kept[IMPORT].update(own)
        for stage in (stage for stage in plan.stages if plan.is_done(stage, part)):
            path = plan.path(stage, part)
            mixed = len(own) > 1
            kept[stage].update(
                counts([path], "source") if mixed else dict.fromkeys(own, pq.read_metadata(path).num_rows)
            )
    return [
        SourceCounts(name or "", [kept[s][name] for s in funnel]) for name, _ in kept[IMPORT].most_common()
    ]
