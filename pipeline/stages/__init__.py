"""The list of stages. Everything that runs, explains or reports on a stage reads its record here."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

from caifeng import CaifengError
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.settings.validation import suggest
from caifeng.pipeline.stages.asked_quality import ASKED_QUALITY
from caifeng.pipeline.stages.backtranslate import BACKTRANSLATE
from caifeng.pipeline.stages.clean import CLEAN
from caifeng.pipeline.stages.decontaminate import DECONTAMINATE, DECONTAMINATE_PAIRS
from caifeng.pipeline.stages.dedup import DEDUP
from caifeng.pipeline.stages.funnel import IMPORT
from caifeng.pipeline.stages.length import LENGTH
from caifeng.pipeline.stages.likes import LIKES
from caifeng.pipeline.stages.own import own_stage
from caifeng.pipeline.stages.review import REVIEW, REVIEW_PAIRS
from caifeng.pipeline.stages.scored import QUALITY, TOXICITY
from caifeng.pipeline.stages.stage import Setup, Stage
from caifeng.pipeline.storage.layout import EXPORT, RAW

STAGES = (
    LIKES,
    CLEAN,
    LENGTH,
    TOXICITY,
    QUALITY,
    DECONTAMINATE,
    DEDUP,
    REVIEW,
    BACKTRANSLATE,
    REVIEW_PAIRS,
    DECONTAMINATE_PAIRS,
)


def all_stages(settings: Settings) -> list[Stage]:
    """The built-in stages, with the user's own in their places."""
    stages = list(STAGES)
    if settings.judge.of_sentences:
        stages[stages.index(QUALITY)] = ASKED_QUALITY
    taken = {IMPORT, RAW, EXPORT, *(stage.name for stage in STAGES)}
    last: dict[str, str] = {}  # for each stage, the latest of the user's stages that was put after it
    for name, own in settings.stages.items():
        if name.lower() in taken:
            raise CaifengError(f"[stages.{name}] has a name that is taken. Choose another.")
        taken.add(name.lower())
        names = [IMPORT, *(stage.name for stage in stages)]
        # Dedup drops a row only for a twin that is kept, so no sentence may be dropped after it.
        before_dedup = names[: names.index(DEDUP.name)]
        after = own.after or before_dedup[-1]
        if after not in before_dedup:
            raise CaifengError(f"[stages.{name}] cannot come after {after!r}. {suggest('', before_dedup)}")
        stages.insert(names.index(last.get(after, after)), own_stage(name, own))
        last[after] = name
    return stages


def stages_except(setup: Setup, skip: Iterable[str] = ()) -> dict[str, Stage]:
    """The stages that are to run, in order and by name. Skipping backtranslate skips what follows it."""
    stages, skip = all_stages(setup.settings), set(listed(skip))
    for name in sorted(skip):
        stage_named(name, setup.settings)
    paired = BACKTRANSLATE.name not in skip
    return {
        stage.name: stage
        for stage in stages
        if not skip & {stage.name, stage.table_name} and (paired or not stage.pairs) and stage.enabled(setup)
    }


def stage_named(name: str, settings: Settings) -> Stage:
    stages = {stage.name: stage for stage in all_stages(settings)}
    if name not in stages:
        raise CaifengError(f"there is no stage {name!r}. The stages are {', '.join(stages)}.")
    return stages[name]


def listed(values: Iterable[Any]) -> list[Any]:
    """The values as a list. One string or path counts as a list of one."""
    return [values] if isinstance(values, str | PathLike) else list(values)
