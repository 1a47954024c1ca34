"""The stages that give each row a score and then apply a threshold: toxicity and quality."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from caifeng.filters.quality.filter import REASONS
from caifeng.pipeline.schema import with_columns
from caifeng.pipeline.stages.funnel import Judged
from caifeng.pipeline.stages.stage import Evidence, Input, Setup, Stage, Threshold, by_source
from caifeng.pipeline.storage.signatures import Code, sign_fields

SHOWN_DOUBT = 0.1  # `explain` names each reason that is at least this likely


def _scoring_stage(
    name: str, explain: Callable[[dict[str, Any], Setup], Evidence], detail_label: str = ""
) -> Stage:
    """Its filter is the table of that name in the settings, and its score the column of that name."""

    def decide(rows: pa.Table, scores: pa.Table, setup: Setup) -> Judged:
        verdicts = by_source(rows, setup.settings, lambda settings: getattr(settings, name).decide(scores))
        return Judged.of(with_columns(rows, **{name: scores["score"]}), verdicts)

    def judge(parts: Sequence[Input], setup: Setup) -> Iterator[Judged]:
        return (decide(part.read(), part.scores, setup) for part in parts)

    def signature(setup: Setup, _: Sequence[str]) -> object:
        table = getattr(setup.settings, name)
        # A model counts by its content, not by how its path is spelled.
        return sign_fields(replace(table, model=None)), table.scoring_signature()

    return Stage(
        name=name,
        judge=judge,
        code=Code((f"filters.{name}", "filters.scorer", "pipeline.stages.scored")),
        signature=signature,
        scorer=lambda settings: getattr(settings, name),
        adds=(name,),
        explain=explain,
        detail_label=detail_label,
    )


def _explain_toxicity(row: dict[str, Any], setup: Setup) -> Evidence:
    toxicity = setup.settings.toxicity
    word = toxicity.score(pa.array([row["text"]]))["word"][0].as_py()
    drivers = toxicity.drivers(row["text"])
    notes = [f"score {row['toxicity']:.2f}, threshold {toxicity.threshold:g}"]
    if word:
        notes.append(f"listed word {word}")
    if drivers:
        notes.append("raised by " + ", ".join(f"{span} +{log_odds:.1f}" for span, log_odds in drivers))
    facts = {
        "toxicity": round(row["toxicity"], 4),
        "listed_word": word,
        "drivers": [{"text": span, "log_odds": log_odds} for span, log_odds in drivers],
    }
    return Evidence("; ".join(notes), facts)


def _explain_quality(row: dict[str, Any], setup: Setup) -> Evidence:
    quality = setup.settings.quality
    [scores] = quality.score(pa.array([row["text"]])).to_pylist()
    doubts = {reason: round(scores[reason], 4) for reason in sorted(REASONS, key=scores.get, reverse=True)}
    notes = [f"score {row['quality']:.2f}, threshold {quality.threshold:g}"]
    notes += [f"{reason} {chance:.2f}" for reason, chance in doubts.items() if chance >= SHOWN_DOUBT]
    return Evidence("; ".join(notes), {"quality": round(row["quality"], 4), "doubts": doubts})


TOXICITY = _scoring_stage("toxicity", _explain_toxicity)
QUALITY = replace(_scoring_stage("quality", _explain_quality, "score"), threshold=Threshold("threshold"))
