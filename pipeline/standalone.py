"""The stages with no project: on files, or on a frame in memory."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError
from caifeng.pipeline.engine.memory import MemoryPart, MemoryPlan
from caifeng.pipeline.export.mix import is_mixed, mix_pairs, mix_sentences
from caifeng.pipeline.importing import counted
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.readers import ReadOptions, open_inputs, read_frame
from caifeng.pipeline.readers.limits import CHUNK_ROWS
from caifeng.pipeline.schema import BROKEN, PAIR, ROW, SCORED, rejected, stacked, widened
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.settings.own_stage import OwnStages
from caifeng.pipeline.settings.validation import object_of
from caifeng.pipeline.stages import stage_named, stages_except
from caifeng.pipeline.stages.funnel import IMPORT, Funnel, Judged, Tally, nothing_kept
from caifeng.pipeline.stages.stage import Setup, Stage
from caifeng.pipeline.storage.contexts import ContextCache
from caifeng.pipeline.storage.layout import EXPORT
from caifeng.pipeline.storage.store import with_ids
from caifeng.pipeline.threads import in_order
from caifeng.pipeline.writers import OutputFile


def stage_files(
    name: str,
    files: Sequence[Path],
    output: Path,
    rejects: Path | None,
    settings: Settings,
    options: ReadOptions,
    progress: Progress,
) -> Funnel:
    """Write what one stage keeps of the files. Rows that could not be read count among the rejected.

    Keeping nothing is a failure. `rejects` then tells why, and `output` is left alone. The exception is a
    few sentences that all miss the judge's own threshold, since most sentences do.
    """
    _check_targets(files, [output, *filter(None, [rejects])])
    stage, cache = stage_named(name, settings), output.with_name(f".{output.name}.contexts")
    setup = Setup(settings, progress, contexts=ContextCache(cache))  # the cache lets a stopped run carry on
    if not stage.enabled(setup):
        raise CaifengError(
            f"{name} has nothing to do with these settings. `caifeng {name} --help` lists them."
        )
    broken, tallies = [BROKEN.empty_table()], []
    own = PAIR if stage.pairs else ROW if stage.rewrites else SCORED
    with OutputFile(output) as kept, OutputFile(rejects) if rejects else nullcontext() as dropped:
        for judged in _judge(stage, _parts(files, options, progress, broken), setup):
            tallies.append(judged.tally)
            kept.add(_with_own(judged.kept, own))
            if dropped:
                dropped.add(_with_own(judged.rejected, rejected(own)))
        if dropped:
            dropped.add(stacked(rejected(own), broken))
            dropped.write()
        tally = Tally.total(tallies)
        funnel = {IMPORT: Tally.of_import(tally.read, broken), name: tally}
        only_weak = stage.pairs and "weak" in tally.reasons and settings.backtranslate.min_score is None
        if not (tally.kept or only_weak):
            raise CaifengError(f"{nothing_kept(funnel) or 'there are no rows'}, so {output} was not written.")
        kept.write()
    shutil.rmtree(cache, ignore_errors=True)
    return funnel


def _parts(
    files: Sequence[Path], options: ReadOptions, progress: Progress, broken: list[pa.Table]
) -> Iterator[MemoryPart]:
    """Each file is a batch. The rows that cannot be read are added to `broken`."""
    several = len(files) > 1 or files[0].is_dir()  # then ids that the files bring could collide
    for number, reading in enumerate(open_inputs(files, options, SCORED), 1):
        progress.note(f"{reading.path_shown}: {reading.note}")
        start = 1
        for rows, aside in counted(reading, progress):
            broken.append(aside)
            yield MemoryPart(
                with_ids(rows, number, start) if rows["id"].null_count or several else rows, number
            )
            start += len(rows)


def _judge(stage: Stage, parts: Iterable[MemoryPart], setup: Setup) -> Iterable[Judged]:
    """Only a stage that needs all the parts has them all in memory."""
    if stage.needs_all:
        return MemoryPlan([stage], parts, setup).run().results(stage.name)
    quiet = Setup(setup.settings)
    plans = in_order(lambda part: MemoryPlan([stage], [part], quiet).run(), parts, setup.settings.workers)
    return (judged for plan in plans for judged in plan.results(stage.name))


def _with_own(rows: pa.Table, own: pa.Schema) -> pa.Table:
    """`rows` with just these of caifeng's columns, and all of the user's."""
    stale = [name for name in rows.column_names if name in PAIR.names and name not in own.names]
    return stacked(own, [rows.drop_columns(stale)])


def _check_targets(files: Sequence[Path], targets: list[Path]) -> None:
    for at, target in enumerate(targets):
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
    settings: Settings | Mapping[str, Any] | None = None,
    *,
    skip: Iterable[str] = ("backtranslate",),
    options: ReadOptions | Mapping[str, Any] | None = None,
    stages: OwnStages = (),
    cache: str | PathLike[str] | None = None,
) -> Curated:
    """Run the stages on a DataFrame, an Arrow table, or a Series or list of texts.

    `stages` are functions of your own. Contexts are kept in the folder `cache`, and never written twice.
    """
    contexts = ContextCache(None if cache is None else Path(cache))
    setup = Setup(Settings.of(settings).with_stages(stages), contexts=contexts)
    wanted = stages_except(setup, skip).values()
    rows = with_ids(read_frame(frame, object_of(ReadOptions, options)), 1, 1)
    parts = [MemoryPart(rows[at : at + CHUNK_ROWS]) for at in range(0, len(rows), CHUNK_ROWS)]
    plan = MemoryPlan(wanted, parts, setup).run()
    paired = any(stage.pairs for stage in wanted)
    kept = stacked(widened(PAIR if paired else SCORED, [rows.schema]), plan.kept())
    results, funnel = {name: plan.results(name) for name in plan.stages}, plan.funnel()
    if is_mixed(setup.settings) and len(kept):
        mixed = Judged.of(kept, (mix_pairs if paired else mix_sentences)(kept, setup.settings).verdicts)
        kept, results[EXPORT], funnel[EXPORT] = mixed.kept, [mixed], mixed.tally
    aside = [
        judged.rejected.append_column("stage", pa.repeat(name, len(judged.rejected)))
        for name, parts in results.items()
        for judged in parts
    ]
    dropped = stacked(widened(rejected(SCORED).append(pa.field("stage", pa.string())), [rows.schema]), aside)
    if not isinstance(frame, pa.Table | pa.RecordBatch):
        kept, dropped = _indexed_like(frame, kept), _indexed_like(frame, dropped)
    return Curated(kept, dropped, funnel)


def _indexed_like(frame: Any, rows: pa.Table) -> Any:
    """The rows as a DataFrame. An id's second number is its row's place in `frame`, from 1."""
    places = pc.list_element(pc.split_pattern(rows["id"], "-"), 1).cast(pa.int64()).to_numpy() - 1
    return rows.to_pandas().set_axis(frame.index[places] if hasattr(frame, "iloc") else places)
