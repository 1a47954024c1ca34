"""The stages with no project: on files, or on a frame in memory."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from caifeng import CaifengError
from caifeng.atomic import replacing
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.project import counted
from caifeng.pipeline.readers import ReadOptions, open_inputs, read_frame
from caifeng.pipeline.readers.limits import CHUNK_ROWS
from caifeng.pipeline.schema import BROKEN, PAIR, ROW, SCORED, conform, rejected
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.stages import curation as stages
from caifeng.pipeline.stages.backtranslate import Backtranslator
from caifeng.pipeline.stages.funnel import Funnel, Judged, Tally, nothing_kept, value_counts
from caifeng.pipeline.storage.parts import ENCODING
from caifeng.pipeline.storage.store import with_ids
from caifeng.pipeline.threads import in_order

OUTPUTS = {"clean": ROW, "backtranslate": PAIR}  # clean changes the text, so a score no longer fits it


def judge_all(
    stage: str, batches: Iterable[Iterable[pa.Table]], settings: Settings, cache: Path, progress: Progress
) -> Iterator[Judged]:
    """One stage over the parts of some batches, streaming where the stage allows."""
    if stage in stages.BY_PART:
        parts = (part for batch in batches for part in batch)
        return in_order(lambda part: stages.BY_PART[stage](part, settings), parts, settings.workers)
    held = [list(batch) for batch in batches]
    every = [part for batch in held for part in batch]
    if stage == "dedup":
        return map(Judged.of, every, stages.dedup(held, settings))
    backtranslator = Backtranslator(settings, cache)
    backtranslator.generate(every, progress)
    return map(backtranslator.judge, every)


def stage_files(
    stage: str,
    files: Sequence[Path],
    output: Path,
    rejects: Path | None,
    settings: Settings,
    options: ReadOptions,
    progress: Progress,
) -> Funnel:
    """Write what one stage keeps of the files. Rows that could not be read count among the rejected.

    Keeping nothing is a failure. `rejects` then tells why, and `output` is left alone.
    """
    _check_targets(files, [output, *filter(None, [rejects])])
    broken = [BROKEN.empty_table()]
    several = len(files) > 1 or files[0].is_dir()  # then ids that the files bring could collide

    def parts(chunks: Iterable[Any], number: int) -> Iterator[pa.Table]:
        start = 1
        for rows, aside in chunks:
            broken.append(aside)
            rows = with_ids(rows, number, start) if rows["id"].null_count or several else rows
            yield conform(rows, SCORED)
            start += len(rows)

    def batches() -> Iterator[Iterator[pa.Table]]:
        for number, reading in enumerate(open_inputs(files, options, SCORED), 1):
            progress.note(f"{reading.name}: {reading.note}")
            yield parts(counted(reading, progress), number)

    schema, tallies = OUTPUTS.get(stage, SCORED), []
    cache = output.with_name(f".{output.name}.contexts")  # lets a stopped run carry on
    with ExitStack() as stack:

        def writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
            file = stack.enter_context(replacing(path, durable=True))
            return stack.enter_context(pq.ParquetWriter(file, schema, compression="zstd", **ENCODING))

        kept, dropped = None, rejects and writer(rejects, rejected(schema))
        for judged in judge_all(stage, batches(), settings, cache, progress):
            tallies.append(judged.tally)
            if len(judged.kept):
                kept = kept or writer(output, schema)
                kept.write(judged.kept)
            if dropped:
                dropped.write(judged.rejected)
        aside, tally = pa.concat_tables(broken), Tally.total(tallies)
        if dropped:
            dropped.write(conform(aside, rejected(schema)))
    reasons = value_counts(stages.column(aside, "reason"))
    reading = Tally(read=tally.read + len(aside), kept=tally.read, rejected=len(aside), reasons=reasons)
    funnel = {"import": reading, stage: tally}
    if not kept:
        raise CaifengError(f"{nothing_kept(funnel) or 'there are no rows'}, so {output} was not written.")
    shutil.rmtree(cache, ignore_errors=True)
    return funnel


def _check_targets(files: Sequence[Path], targets: list[Path]) -> None:
    for at, target in enumerate(targets):
        if target.suffix.lower() != ".parquet" or target.is_dir():
            raise CaifengError(f"{target} is not the name of a Parquet file. End it in .parquet.")
        if inside := [path for path in files if path.resolve() in target.resolve().parents]:
            raise CaifengError(
                f"{target} lies in {inside[0]}, so it would be read as input. Put it elsewhere."
            )
        if target.resolve() in [path.resolve() for path in [*files, *targets[:at]]]:
            raise CaifengError(f"{target} is named twice, and would be overwritten. Choose another name.")


@dataclass(frozen=True)
class Curated:
    """DataFrames, indexed like the one given, or Arrow tables if that was one."""

    kept: Any
    rejected: Any  # with `stage`, `reason` and `detail`
    funnel: Funnel


def curate(
    frame: Any,
    settings: Settings | None = None,
    *,
    skip: Iterable[str] = ("backtranslate",),
    options: ReadOptions | None = None,
) -> Curated:
    """Run the stages on a DataFrame or an Arrow table. An id's second number is the row's place, from 1."""
    settings, wanted = settings or Settings(), stages.without(skip)
    rows = with_ids(read_frame(frame, options or ReadOptions()), 1, 1)
    parts = [rows[at : at + CHUNK_ROWS] for at in range(0, len(rows), CHUNK_ROWS)]
    schema = PAIR if "backtranslate" in wanted else SCORED
    aside_schema = rejected(SCORED).append(pa.field("stage", pa.string()))
    funnel, aside = {}, [aside_schema.empty_table()]
    with tempfile.TemporaryDirectory() as cache:
        for stage in wanted:
            judged = list(judge_all(stage, [parts], settings, Path(cache), Progress()))
            funnel[stage] = Tally.total(one.tally for one in judged)
            aside += [conform(one.rejected, aside_schema, stage=stage) for one in judged]
            parts = [one.kept for one in judged]
    tables = (
        pa.concat_tables([schema.empty_table(), *(conform(part, schema) for part in parts)]),
        pa.concat_tables(aside),
    )
    kept, dropped = (
        tables if isinstance(frame, pa.Table | pa.RecordBatch) else (_like(frame, t) for t in tables)
    )
    return Curated(kept, dropped, funnel)


def _like(frame: Any, rows: pa.Table) -> Any:
    places = pc.list_element(pc.split_pattern(rows["id"], "-"), 1).cast(pa.int64())
    return rows.to_pandas().set_axis(frame.index[places.to_numpy() - 1])
