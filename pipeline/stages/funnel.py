"""How many rows each stage read, kept and rejected."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import pyarrow as pa

from caifeng.filters.verdicts import Verdicts
from caifeng.pipeline.schema import column, rejected


@dataclass(frozen=True)
class Tally:
    """It balances: read + pieces = kept + rejected."""

    read: int = 0
    pieces: int = 0  # rows gained by splitting
    kept: int = 0
    rejected: int = 0
    unknown_likes: int = 0  # comments that `likes` passed unjudged
    rescued: int = 0  # kept only because they were accepted in review
    reasons: dict[str, int] = field(default_factory=dict)

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> Self:
        counts: Counter[str] = Counter()
        reasons: Counter[str] = Counter()
        for tally in tallies:
            counts.update({name: count for name, count in vars(tally).items() if name != "reasons"})
            reasons.update(tally.reasons)
        return cls(**counts, reasons=dict(sorted(reasons.items(), key=lambda item: (-item[1], item[0]))))

    @classmethod
    def of_import(cls, rows: int, broken: Iterable[pa.Table]) -> Self:
        """The tally of reading `rows` good rows, and the `broken` ones."""
        aside = [
            Tally(read=len(some), rejected=len(some), reasons=value_counts(column(some, "reason")))
            for some in broken
        ]
        return cls.total([Tally(read=rows, kept=rows), *aside])

    @property
    def judged(self) -> int:
        return self.kept + self.rejected

    def remarks(self) -> list[str]:
        counts = {
            "splitting added {:,}": self.pieces,
            "{:,} passed with unknown likes": self.unknown_likes,
            "{:,} rescued in review": self.rescued,
        }
        return [remark.format(count) for remark, count in counts.items() if count]

    def main_reasons(self, most: int = 3) -> str:
        return ", ".join(f"{reason} {count:,}" for reason, count in list(self.reasons.items())[:most])


IMPORT = "import"  # the first line of a funnel, which is no stage
Funnel = dict[str, Tally]  # by stage, in order


class Judged(NamedTuple):
    """What a stage made of some rows."""

    kept: pa.Table
    rejected: pa.Table
    tally: Tally

    @classmethod
    def of(cls, rows: pa.Table, verdicts: Verdicts, **counts: int) -> "Judged":
        dropped = verdicts.reasons.is_valid()
        reasons = verdicts.reasons.filter(dropped)
        details = pa.nulls(len(reasons)) if verdicts.details is None else verdicts.details.filter(dropped)
        aside = [*rows.filter(dropped).columns, reasons, details.cast(pa.string())]
        kept = rows.filter(verdicts.kept) if len(reasons) else rows
        tally = Tally(
            read=len(rows) - counts.get("pieces", 0),
            kept=len(kept),
            rejected=len(reasons),
            reasons=value_counts(reasons),
            **counts,
        )
        return cls(kept, pa.table(aside, schema=rejected(rows.schema)), tally)


def value_counts(values: pa.Array) -> dict[str, int]:
    return {entry["values"]: entry["counts"] for entry in values.value_counts().to_pylist()}


def nothing_kept(funnel: Funnel) -> str | None:
    """Which stage dropped the last rows, if one did."""
    for stage, tally in funnel.items():
        if tally.rejected and not tally.kept:
            return f"{stage} dropped all {tally.rejected:,} rows that reached it ({tally.main_reasons()})"
    return None
