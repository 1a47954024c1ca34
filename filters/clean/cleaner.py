"""The clean filter: rewrite, split, judge."""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.clean.cues import Scanner
from caifeng.filters.clean.drafts import MAX_ROUNDS, Drafts
from caifeng.filters.clean.makeup import Makeup
from caifeng.filters.clean.rejections import MIN_NUMERALS, NUMBER_REJECTIONS, OTHER_NUMBER, REJECTIONS
from caifeng.filters.clean.rewrites import REWRITES, SIMPLIFY
from caifeng.filters.clean.rule import Rejection, Rewrite
from caifeng.filters.clean.sentences import FRAGMENT, sentences
from caifeng.filters.verdicts import Verdicts


class Cleaned(NamedTuple):
    """One entry for each output. Every input row gives at least one, and a row that was split, several."""

    rows: np.ndarray  # the input row, ascending
    texts: pa.Array
    verdicts: Verdicts

    def of_rows(self, start: int, stop: int) -> "Cleaned":
        """What these input rows would have given on their own."""
        own = slice(*self.rows.searchsorted([start, stop]).tolist())
        reasons, details = self.verdicts.reasons, self.verdicts.details
        verdicts = Verdicts(reasons[own], None if details is None else details[own])
        return Cleaned(self.rows[own] - start, self.texts[own], verdicts)


class _Rewritten(NamedTuple):
    rows: np.ndarray
    texts: pa.Array
    cues: np.ndarray
    unsettled: np.ndarray

    def take(self, places: np.ndarray) -> "_Rewritten":
        return _Rewritten(
            self.rows[places], self.texts.take(places), self.cues[places], self.unsettled[places]
        )

    def merge(self, other: "_Rewritten") -> "_Rewritten":
        both = _Rewritten(
            np.append(self.rows, other.rows),
            pa.concat_arrays([self.texts, other.texts]),
            np.concatenate([self.cues, other.cues]),
            np.append(self.unsettled, other.unsettled),
        )
        return both.take(np.argsort(both.rows, kind="stable"))


@cache
def _scanner() -> Scanner:
    return Scanner(
        [*(rule.cues for rule in REWRITES), *(cues for rule in REJECTIONS for cues in (rule.cues, rule.also))]
    )


@dataclass(frozen=True, kw_only=True)
class Clean:
    """Take the noise out of raw text, and reject what is no usable sentence."""

    simplify: bool = field(default=True, metadata={"help": "Convert Traditional Chinese to Simplified."})

    def apply(
        self, texts: pa.Array | pa.ChunkedArray, split: np.ndarray | None = None, max_chars: int = 30
    ) -> Cleaned:
        """Clean `texts`. Rows marked in `split` are cut into sentences if longer than `max_chars`."""
        texts = pa.chunked_array(texts).fill_null("")
        if split is not None and split.any():
            done = self._settle_and_split(texts.combine_chunks(), split, max_chars, MAX_ROUNDS)
            return Cleaned(done.rows, done.texts.cast(pa.string()), Verdicts(*_judge(done)))
        # The noisiest comments are also those that come most often, so each is cleaned only once.
        encoded = texts.dictionary_encode().combine_chunks()
        done = self._settle(encoded.dictionary)
        cleaned, *verdicts = (column.take(encoded.indices) for column in (done.texts, *_judge(done)))
        return Cleaned(np.arange(len(texts)), cleaned.cast(pa.string()), Verdicts(*verdicts))

    def trace(self, text: str) -> list[tuple[str, str]]:
        """The name of each rewrite that changes `text`, with the text after it."""
        drafts = Drafts(pa.array([text.encode(errors="replace")], pa.string()), _scanner())  # lone surrogates
        return [(name, drafts.texts[0].as_py()) for name in drafts.settle(self._rewrites)]

    @property
    def _rewrites(self) -> list[Rewrite]:
        return [rewrite for rewrite in REWRITES if self.simplify or rewrite is not SIMPLIFY]

    def _settle(self, texts: pa.Array) -> _Rewritten:
        drafts = Drafts(texts, _scanner())
        for _ in drafts.settle(self._rewrites):
            pass
        return _Rewritten(np.arange(len(texts)), drafts.texts, drafts.cues, drafts.unsettled)

    def _settle_and_split(self, texts: pa.Array, split: np.ndarray, max_chars: int, depth: int) -> _Rewritten:
        whole = self._settle(texts)
        if not split.any() or not depth:
            return whole
        long = np.flatnonzero(split & (np.asarray(pc.utf8_length(whole.texts)) > max(max_chars, 0)))
        pieces, parents = sentences(whole.texts.take(long))
        cut = np.bincount(parents)[parents] > 1
        # A piece has edges of its own to trim, and may fall apart once its quotes are gone.
        parts = self._settle_and_split(pieces.filter(cut), cut[cut], max_chars, depth - 1)
        parts = parts._replace(rows=long[parents[cut]][parts.rows])
        whole = whole.take(np.flatnonzero(np.bincount(parts.rows, minlength=len(texts)) == 0))
        return whole.merge(parts)


def _judge(done: _Rewritten) -> tuple[pa.Array, pa.Array]:
    """The reason and the detail for each row. The first reason that applies wins."""
    makeup = Makeup.of(done.texts)
    # What was said of each row, as a place in these lists. The first place stands for nothing.
    reasons: list[str | None] = [None]
    details: list[str | None] = [None]
    reason_of, detail_of = np.zeros((2, len(done.rows)), np.int32)

    def reject(reason: str, rows: np.ndarray) -> None:
        reason_of[rows[reason_of[rows] == 0]] = len(reasons)
        reasons.append(reason)

    def reject_matches(rule: Rejection, rows: np.ndarray) -> None:
        rows = rows[reason_of[rows] == 0]
        if len(rows):
            found, phrases = rule.search(done.texts.take(rows))
            reject(rule.reason, rows[found])
            if phrases:
                detail_of[rows[found]] = len(details) + np.arange(len(phrases))
                details.extend(phrases)

    reject("garbled", np.flatnonzero(done.unsettled))
    numbered = np.flatnonzero(makeup.numerals >= MIN_NUMERALS)
    for rule in NUMBER_REJECTIONS:
        reject_matches(rule, numbered)
    for rule in REJECTIONS:
        rows = _scanner().holding(done.cues, rule.cues)
        reject_matches(rule, rows[_scanner().holding(done.cues[rows], rule.also)] if rule.also else rows)
    reject_matches(OTHER_NUMBER, numbered)
    reject("empty", np.flatnonzero(makeup.empty))
    reject("not_chinese", np.flatnonzero(makeup.not_chinese))
    reject("repetitive", np.flatnonzero(makeup.repetitive))
    reject_matches(FRAGMENT, np.flatnonzero(np.bincount(done.rows)[done.rows] > 1))
    return pa.array(reasons, pa.string()).take(reason_of), pa.array(details, pa.string()).take(detail_of)
