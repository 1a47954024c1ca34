"""Choose the rows that `[mix]` and `max_rows` leave room for."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError
from caifeng.filters.verdicts import Verdicts
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.settings.export import ROUNDING
from caifeng.pipeline.stages.funnel import value_counts
from caifeng.pipeline.storage.verdicts import Reviewed


class ShareNotMet(CaifengError):
    """A share of the mix has no row to fill it."""


class Mixed(NamedTuple):
    verdicts: Verdicts
    summary: dict[str, Any]  # as the manifest gives it


def is_mixed(settings: Settings) -> bool:
    return bool(settings.mix or settings.export.max_rows)


def mix_pairs(pairs: pa.Table, settings: Settings, reviewed: Reviewed | None = None) -> Mixed:
    first = [reviewed.accepts(pairs["text"], "pair")] if reviewed else []
    return _mix(pairs, "pairs", [*first, pairs["score"], pairs["quality"]], settings)


def mix_sentences(
    sentences: pa.Table, settings: Settings, pairs: pa.Table | None = None, reviewed: Reviewed | None = None
) -> Mixed:
    """The sentences of the chosen `pairs` come first. There is always room for all of those."""
    first = [] if pairs is None else [pc.is_in(sentences["id"], pairs["id"].combine_chunks())]
    first += [reviewed.accepts(sentences["text"])] if reviewed else []
    return _mix(sentences, "sentences", [*first, sentences["quality"], sentences["likes"]], settings)


def _mix(rows: pa.Table, what: str, merits: list[pa.ChunkedArray], settings: Settings) -> Mixed:
    """Each named source or kind is a group, and all other rows are one more.

    The groups take turns, each as often as its share says and with its best row, until one has none left.
    """
    names = [*sorted(settings.mix), None]
    groups = _groups(rows, sorted(settings.mix))
    sizes = np.bincount(groups, minlength=len(names))
    shares = _shares(settings.mix, sizes, what)
    turns, best = np.full(len(rows), np.inf), _best_first(merits)
    for group in np.flatnonzero(shares):
        turns[best[groups[best] == group]] = (np.arange(sizes[group]) + 0.5) / shares[group]
    lasts = np.divide(sizes, shares, out=np.full(len(names), np.inf), where=shares > 0)
    over_share, over_max_rows = turns > lasts.min(), np.zeros(len(rows), bool)
    if most := settings.export.max_rows:
        over_max_rows[np.lexsort((groups, turns))[most:]] = True
    verdicts = Verdicts.from_masks(
        no_share=np.isinf(turns), over_share=over_share, over_max_rows=over_max_rows
    )
    taken = np.bincount(groups[np.asarray(verdicts.kept)], minlength=len(names))
    short = (lasts == lasts.min()) & (sizes == taken) & (over_share & np.isfinite(turns)).any()
    summary = [
        {"name": name, "share": round(share, 6), "available": size, "rows": count, "ran_out": ran_out}
        for name, share, size, count, ran_out in zip(
            names, shares.tolist(), sizes.tolist(), taken.tolist(), short.tolist(), strict=True
        )
        if settings.mix and (name is not None or size)
    ]
    return Mixed(verdicts, {"left_out": value_counts(verdicts.reasons.drop_null()), "groups": summary})


def _groups(rows: pa.Table, names: list[str]) -> np.ndarray:
    """A row goes by its source if that is named, and else by its kind."""
    named = pa.array(names, pa.string())
    found = pc.coalesce(pc.index_in(rows["source"], named), pc.index_in(rows["kind"], named))
    return np.asarray(found.fill_null(len(names)))


def _shares(mix: dict[str, float], sizes: np.ndarray, what: str) -> np.ndarray:
    """The share of each group. They add up to 1."""
    for name, size in zip(sorted(mix), sizes, strict=False):
        if mix[name] and not size:
            raise ShareNotMet(f"[mix] gives {name} a share, but it has no {what}. Set its share to 0.")
    total = sum(mix.values())
    if total < 1 - ROUNDING and not sizes[-1]:
        raise ShareNotMet(
            f"[mix] shares add up to {total:g}, and there are no other {what} to fill the rest. "
            "Make them add up to 1."
        )
    rest = round(1 - total, 9) if total < 1 and sizes[-1] else 0
    shares = np.array([*(mix[name] for name in sorted(mix)), rest], float)
    return np.asarray(shares / shares.sum())


def _best_first(merits: list[pa.ChunkedArray]) -> np.ndarray:
    """The rows in order of these columns. Rows that tie are shuffled, so that no batch is favoured."""
    chance = np.random.default_rng(0).random(len(merits[0]))
    table = pa.table({str(at): merit for at, merit in enumerate([*merits, chance])})
    return np.asarray(pc.sort_indices(table, [(name, "descending") for name in table.column_names]))


def group_name(group: dict[str, Any]) -> str:
    return "all others" if group["name"] is None else str(group["name"])


def left_out_note(what: str, summary: dict[str, Any]) -> str:
    """One sentence on the rows that were not taken. It is empty if all were."""
    if not (reasons := summary["left_out"]):
        return ""
    counts = ", ".join(f"{reason} {count:,}" for reason, count in reasons.items())
    short = ", ".join(group_name(group) for group in summary["groups"] if group["ran_out"])
    return f"Left out {sum(reasons.values()):,} {what} ({counts}){f', as {short} ran out' if short else ''}."


def mix_table(mix: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    """The headers and the lines of a table of what each share got."""
    lines: dict[str | None, list[str]] = {}
    for summary in mix.values():
        total = sum(group["rows"] for group in summary["groups"])
        for group in summary["groups"]:
            line = lines.setdefault(group["name"], [group_name(group), f"{group['share']:.1%}"])
            line.append(f"{group['rows']:,} of {group['available']:,} ({group['rows'] / total:.1%})")
    headers = ["source or kind", "share", *mix]
    return headers, [line + [""] * (len(headers) - len(line)) for line in lines.values()]
