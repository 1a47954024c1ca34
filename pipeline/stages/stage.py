"""What a stage is: one record, and what the runner hands to it."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.verdicts import Verdicts
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.schema import column
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.stages.funnel import Judged
from caifeng.pipeline.storage.contexts import ContextCache
from caifeng.pipeline.storage.signatures import Code, sign, sign_code, sign_fields
from caifeng.pipeline.storage.tombstones import Tombstones
from caifeng.pipeline.storage.verdicts import Reviewed

SHARED_CODE = Code(
    ("filters.codepoints", "filters.verdicts", "pipeline.schema", "pipeline.stages.funnel"), ("pyarrow",)
)


class Input(NamedTuple):
    """One part, as a stage gets it."""

    batch: int
    read: Callable[..., pa.Table]  # its rows, or only the columns in a given list
    scores: pa.Table | None = None  # those of the stage's scorer, if it has one

    @classmethod
    def of(cls, rows: pa.Table, batch: int = 1, scores: pa.Table | None = None) -> "Input":
        return cls(batch, lambda columns=None: rows.select(columns) if columns else rows, scores)


class Task(NamedTuple):
    """A model's work on groups of sentences."""

    title: str
    # Gives a function from a group to a table. Its `close` cuts waiting calls short.
    load: Callable[[Settings], Any]
    threads: int | None  # that call it. None if the model has threads of its own
    large: bool = False  # a machine should hold only one copy of the model
    server: bool = False  # the model is behind a server


@dataclass(frozen=True)
class Setup:
    """All that a stage may use besides its rows."""

    settings: Settings
    progress: Progress = field(default_factory=Progress)
    tombstones: Tombstones = field(default_factory=Tombstones)
    contexts: ContextCache = field(default_factory=ContextCache)
    generate: bool = True  # else no context is written, and a part that needs one is left pending
    earlier_pairs: pa.Table | None = None  # if given, these stand in where a context is needed
    # Does a task on other machines, and gives the groups' results in any order.
    run_elsewhere: Callable[[Task, list[Any]], Generator[pa.Table, None, None]] | None = None
    settled: Sequence[Input] = ()  # what a `cumulative` stage kept of the earlier batches
    reviewed: Reviewed = field(default_factory=Reviewed)
    rescues: Mapping[str, Reviewed] = field(default_factory=dict)  # by stage: accepted rows it might drop


class Scorer(Protocol):
    """A filter that measures before it decides. Its scores are stored, so a threshold moves for free."""

    @property
    def threshold(self) -> float: ...

    def score(self, texts: pa.Array) -> pa.Table: ...

    def scoring_signature(self) -> str: ...


class Evidence(NamedTuple):
    """What `explain` shows for a stage's verdict."""

    summary: str | None
    facts: dict[str, Any] | None = None  # the same, for a script
    lines: Sequence[tuple[str, str]] = ()  # further lines, each with a label
    kept_already: bool = False  # the stage dropped the row only because it has kept that very text


class Threshold(NamedTuple):
    """The setting below which a stage drops a score. The review page has a slider for it."""

    key: str
    reason: str | None = None  # of the rows that it drops, if the stage drops others too


# Gives a result for each part, in order. None leaves the part pending.
Judge = Callable[[Sequence[Input], Setup], Iterator[Judged | None]]


@dataclass(frozen=True, kw_only=True)
class Stage:
    name: str
    judge: Judge
    code: Code = field(default_factory=Code)  # a change to it redoes the stage
    table: str = ""  # of the settings, if not the one of its own name
    # What a part depends on, besides the code and its input. It gets the kinds of the part's rows. By
    # default, it is the stage's table of the settings.
    signature: Callable[[Setup, Sequence[str]], object] | None = None
    enabled: Callable[[Setup], bool] = lambda _: True
    scorer: Callable[[Settings], Scorer] | None = None
    adds: tuple[str, ...] = ()  # columns. The first is its score, if it has one
    rewrites: bool = False  # it changes the text, so earlier scores no longer fit
    pairs: bool = False  # what it keeps are pairs, not sentences
    needs_all: bool = False  # it gets all pending parts at once, not a few on each worker
    cumulative: bool = False  # a row's fate depends on all rows of earlier batches, and of its own
    final: bool = False  # what it drops stays out, even if it was accepted in review
    threshold: Threshold | None = None
    # Gets the row as the stage left it, with `reason` and `detail`.
    explain: Callable[[dict[str, Any], Setup], Evidence] = lambda row, _: Evidence(row["detail"])
    detail_label: str = ""  # what the report calls the detail of a dropped row

    @property
    def table_name(self) -> str:
        return self.table or self.name

    def sign(self, setup: Setup, kinds: Sequence[str]) -> str:
        if self.signature:
            own = self.signature(setup, kinds)
        else:
            own = sign_fields(getattr(setup.settings, self.table_name))
        return sign(self.code_signature(), own)

    def code_signature(self) -> str:
        return sign(sign_code(SHARED_CODE), sign_code(self.code))


def part_by_part(judge: Callable[[pa.Table, Setup], Judged]) -> Judge:
    """The `judge` of a stage that needs nothing but one part's rows."""
    return lambda parts, setup: (judge(part.read(), setup) for part in parts)


def source_groups(rows: pa.Table, settings: Settings) -> Iterator[tuple[np.ndarray, Settings]]:
    """For each source with settings of its own, which of the rows it has, and those settings."""
    for source in settings.per_source:
        if (own := np.asarray(pc.equal(column(rows, "source"), source).fill_null(False))).any():
            yield own, settings.for_source(source)


def by_source(rows: pa.Table, settings: Settings, judge: Callable[[Settings], Verdicts]) -> Verdicts:
    """Each row's verdict under the settings of its source."""
    verdicts = judge(settings)
    for own, theirs in source_groups(rows, settings):
        other = judge(theirs)
        verdicts = Verdicts(
            pc.if_else(own, other.reasons, verdicts.reasons), pc.if_else(own, other.details, verdicts.details)
        )
    return verdicts
