"""Rows that show each reason, and the largest groups of duplicates."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.pipeline.report.reading import read_coded, read_rows
from caifeng.pipeline.schema import column
from caifeng.pipeline.stages.funnel import Tally
from caifeng.pipeline.storage.parts import read_part

SAMPLES = 6
SAMPLED_PARTS = 3  # so that one thread or site does not supply them all
HEAD = 200  # samples are drawn from a reason's first rows in a part, which spares decoding the rest
GROUPS, VARIANTS = 10, 3
TRACKED_GROUPS = 100_000


class Sample(NamedTuple):
    text: str
    detail: str
    origin: str


class Reason(NamedTuple):
    stage: str
    name: str
    rows: int
    samples: list[Sample]


class Group(NamedTuple):
    twin: str
    text: str
    dropped: int
    variants: list[str]


def reasons(stage: str, tally: Tally, paths: list[Path]) -> list[Reason]:
    random = np.random.default_rng(0)
    samples: dict[str, list[Sample]] = {name: [] for name in tally.reasons}
    for at in random.permutation(len(paths)):
        lacking = {name: min(SAMPLES, rows) - len(samples[name]) for name, rows in tally.reasons.items()}
        if not any(lacking.values()):
            break
        coded, places = read_coded(paths[at], "reason"), []
        for code, name in enumerate(coded.dictionary.to_pylist()):
            rows = np.flatnonzero(coded.indices.to_numpy() == code)
            spread = (
                len(paths) >= SAMPLED_PARTS and tally.reasons[name] - len(rows) >= SAMPLES * SAMPLED_PARTS
            )
            wanted = min(lacking[name], SAMPLES // SAMPLED_PARTS if spread else SAMPLES)
            places += random.permutation(rows[:HEAD])[:wanted].tolist()
        for row in read_rows(paths[at], ["reason", *Sample._fields], places) if places else []:
            samples[row["reason"]].append(Sample(row["text"] or "", row["detail"] or "", row["origin"] or ""))
    return [Reason(stage, name, rows, samples[name]) for name, rows in tally.reasons.items()]


class _Counted(NamedTuple):
    """Dropped rows by the id of their kept twin, with the part that holds most of each."""

    twins: pa.Array
    rows: np.ndarray
    homes: np.ndarray

    def largest(self, most: int) -> "_Counted":
        top = np.argsort(-self.rows, kind="stable")[:most]
        return _Counted(self.twins.take(top), self.rows[top], self.homes[top])


def duplicate_groups(paths: list[Path]) -> tuple[list[Group], bool]:
    """The largest groups, and whether their sizes are exact. If not, they are lower bounds."""
    counted, exact = [_Counted(pa.array([], pa.large_string()), *np.empty((2, 0), np.int64))], True
    held = 0
    for at, path in enumerate(paths):
        twins, rows = column(read_part(path, ["twin"]), "twin").value_counts().flatten()
        counted.append(_Counted(twins.cast(pa.large_string()), rows.to_numpy(), np.full(len(rows), at)))
        if (held := held + len(rows)) > 2 * TRACKED_GROUPS:
            merged = _merged(counted)
            exact &= len(merged.rows) <= TRACKED_GROUPS
            counted, held = [merged.largest(TRACKED_GROUPS)], TRACKED_GROUPS
    top, groups = _merged(counted).largest(GROUPS), []
    members = {at: _members(paths[at], top.twins) for at in set(top.homes.tolist())}
    for twin, rows, home in zip(top.twins.to_pylist(), top.rows.tolist(), top.homes, strict=True):
        own = members[home].filter(pc.equal(members[home]["twin"], twin))
        text, texts = own["detail"][0].as_py(), own["text"].unique()
        groups.append(
            Group(twin, text, rows, [t for t in texts[: VARIANTS + 1].to_pylist() if t != text][:VARIANTS])
        )
    return groups, exact


def _merged(counted: list[_Counted]) -> _Counted:
    coded = pa.concat_arrays([one.twins for one in counted]).dictionary_encode()
    codes = coded.indices.to_numpy()
    rows = np.concatenate([one.rows for one in counted])
    order = np.lexsort((-rows, codes))
    firsts = order[np.searchsorted(codes[order], np.arange(len(coded.dictionary)))]
    homes = np.concatenate([one.homes for one in counted])[firsts]
    return _Counted(coded.dictionary, np.bincount(codes, rows).astype(np.int64), homes)


def _members(path: Path, twins: pa.Array) -> pa.Table:
    rows = read_part(path, ["text", "detail", "twin"])
    return rows.filter(pc.is_in(rows["twin"], twins.cast(pa.string())))
